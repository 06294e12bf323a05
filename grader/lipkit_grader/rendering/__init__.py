"""Conversion of notebook cells to HTML that matches JupyterLab's and contains no scripts.

`notebook` renders cells, using `markdown`, `math` and `images`. `environment` renders the Jinja
templates in templates/, and static/ holds the pages' CSS and JavaScript.
"""
