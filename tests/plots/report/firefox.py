"""A minimal WebDriver BiDi client. Playwright sends commands that Firefox ESR lacks, and Debian has no geckodriver."""

import base64
import contextlib
import json
import subprocess

import websocket


class FirefoxPage:
    """The first tab of a new WebDriver BiDi session."""

    def __init__(self, connection):
        self.connection = connection
        self.send_command("session.new", capabilities={})
        self.context = self.send_command("browsingContext.getTree")["contexts"][0]["context"]

    def send_command(self, method, **params):
        self.connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        response = json.loads(self.connection.recv())  # No event is subscribed to, so this is the response.
        assert response["type"] == "success", response
        return response["result"]

    def open_file(self, path):
        self.send_command("browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete")

    def evaluate_script(self, expression):
        """Return the value of a JavaScript expression, which must be a primitive or a promise of one."""
        target = {"context": self.context}
        response = self.send_command("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert response["type"] == "success", response
        return response["result"].get("value")

    def type_text(self, selector, text):
        self.evaluate_script(f"document.querySelector({json.dumps(selector)}).focus()")
        actions = [{"type": event_type, "value": key} for key in text for event_type in ("keyDown", "keyUp")]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self.send_command("input.performActions", context=self.context, actions=[source])

    def print_pdf(self):
        return base64.b64decode(self.send_command("browsingContext.print", context=self.context)["data"])


@contextlib.contextmanager
def launch_firefox(executable, profile_directory):
    """Yield a `FirefoxPage` of a headless Firefox that cannot resolve host names."""
    preferences = {"network.dns.disabled": True, "network.proxy.type": 0, "dom.ipc.processPrelaunch.enabled": False}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()]
    (profile_directory / "user.js").write_text("\n".join(lines))
    command = [executable, "--headless", "--profile", profile_directory, "--remote-debugging-port", "0", "about:blank"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if line.startswith("WebDriver BiDi listening"))
            connection = websocket.create_connection(
                f"{url}/session", timeout=120, suppress_origin=True, http_no_proxy=["*"]
            )
            with contextlib.closing(connection):
                yield FirefoxPage(connection)
        finally:
            process.terminate()
