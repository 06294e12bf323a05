# Create the environment from this directory. The large packages come from conda-forge, with the
# version bounds of the two pyproject.toml files. pip installs the remaining dependencies.
name: lipkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - cvxpy>=1.6
  - ipywidgets>=7.7.1
  - jupyterlab>=4.0
  - matplotlib-base>=3.8.4
  - numba>=0.60
  - numpy>=2.0
  - pandas>=2.2.2
  - scikit-learn>=1.6
  - scipy>=1.13
  - statsmodels>=0.14.2
  - pip
  - pip:
      - --editable .[dev]
      - --editable ./grader[site]
