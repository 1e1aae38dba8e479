title: Bayesian computation
author: the lecture_utils authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.ipynb_checkpoints", _build, benchmarks, build, docs, lecture_utils, tests, tools]

execute:
  execute_notebooks: force
  timeout: 600
  stderr_output: error

html:
  favicon: book/_static/favicon.svg

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath]

bibtex_bibfiles: [book/references.bib]

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: ""

sphinx:
  local_extensions:
    api_reference: tools
    chapter_numbers: tools
    explorers: tools
    notebook_downloads: tools
    repository_links: tools
  recursive_update: true
  config:
    # Jupyter Book's own list includes sphinx_thebe, which puts a script error on every page.
    extensions:
      - api_reference
      - chapter_numbers
      - explorers
      - jupyter_book
      - myst_nb
      - notebook_downloads
      - repository_links
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_exercise
      - sphinx_external_toc
      - sphinx_multitoc_numbering
      - sphinx_proof
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
    html_context:
      default_mode: auto
    html_theme_options:
      navbar_persistent: []  # the sidebar has a search box already
    bibtex_reference_style: author_year
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    math_numfig: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    # The API reference
    add_module_names: false
    autodoc_member_order: bysource
    autodoc_preserve_defaults: true
    autodoc_typehints: none
    default_role: py:obj
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_google_docstring: false
    napoleon_use_param: false
    napoleon_use_rtype: false
    toc_object_entries_show_parents: hide
