channels:
  - conda-forge
  - nodefaults
dependencies:
  - mamba
  - uv
  - pip
  - nodejs
  - git
  - ripgrep
  - make
  - c-compiler
  - cxx-compiler
  - python=3.12
  - numpy
  - pandas
  - scipy
  - matplotlib-base
  - r-base
  - r-ggplot2
