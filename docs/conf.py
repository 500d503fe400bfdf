"""Sphinx's settings. Its source is the whole repository, so links work as in plain Markdown."""

import dataclasses

import potion_env
from potion_agents.training.settings import Settings, describe
from potion_env.utils.checks import is_ours

project, release = "potion-env", potion_env.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_external_toc"]
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "build", "runs"]  # or it walks through all of them
external_toc_path = "docs/contents.yml"

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
nb_execution_mode = "off"  # `make notebooks` runs them

default_role = "literal"  # docstrings quote code as Markdown does
napoleon_use_param = False  # so that one description can serve several arguments
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_inherit_docstrings = False
autodoc_default_options = {
    "members": True,
    "inherited-members": True,
    "special-members": "__call__, __getitem__",
}


def skip_libraries(app, what, name, member, skip, options):
    """Leave out what a class inherits from Python, Gymnasium and the like."""
    function = getattr(member, "fget", member)
    return skip or not (getattr(function, "__module__", None) and is_ours(function))


def add_settings(app, what, name, thing, options, lines):
    """Each is described once, in the text of its flag."""
    if thing is Settings:
        lines += [f":param {each.name}: {describe(each)}" for each in dataclasses.fields(thing)]


def setup(app):
    app.connect("autodoc-skip-member", skip_libraries)
    app.connect("autodoc-process-docstring", add_settings)
