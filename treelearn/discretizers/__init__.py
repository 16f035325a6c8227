"""Discretization methods. Each maps distinct values and their class counts to increasing cut points."""

from treelearn.discretizers.caim import CAIM
from treelearn.discretizers.chimerge import ChiMerge
from treelearn.discretizers.entropy import MDLP, Binary, Entropy
from treelearn.discretizers.equal import EqualFrequency, EqualWidth
from treelearn.discretizers.kmeans import KMeans
from treelearn.discretizers.method import Cuts
from treelearn.discretizers.modl import MODL
from treelearn.discretizers.naive import Naive, OneR
from treelearn.discretizers.natural import Natural
from treelearn.discretizers.registry import METHODS

__all__ = [
    "CAIM",
    "MDLP",
    "METHODS",
    "MODL",
    "Binary",
    "ChiMerge",
    "Cuts",
    "Entropy",
    "EqualFrequency",
    "EqualWidth",
    "KMeans",
    "Naive",
    "Natural",
    "OneR",
]

for _method_class in (*map(type, METHODS.values()), Cuts):
    _method_class.__module__ = __name__  # Pickles must refer to the public module, not to the defining one.
