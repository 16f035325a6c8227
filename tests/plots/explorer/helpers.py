"""Readers of the interactive diagram's outputs."""

import base64
import gzip
import json
import re


def read_page_data(path):
    return json.loads(re.search(r'id="diagram-data">(.*?)</script>', path.read_text("utf-8"))[1])


def read_notebook_arguments(html):
    """Return the data and the options that a notebook output passes to `mountExplorer`."""
    script = gzip.decompress(base64.b64decode(re.search(r'atob\("(.*?)"', html)[1])).decode()
    return json.loads(re.search(r"mountExplorer\(host, \.\.\.(.*)\);}$", script)[1])
