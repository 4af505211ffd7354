"""Importing this registers all built-in functions and steps, so `Project` has each step as a method."""

# ruff: noqa: F401
import oboa.classification.class_sorting
import oboa.classification.conditions
import oboa.classification.models.classifiers
import oboa.classification.models.gaussian.fuzzy
import oboa.classification.models.gaussian.likelihood
from oboa.project.project import Project as Project
from oboa.ruleset.step import load_builtins

load_builtins()
