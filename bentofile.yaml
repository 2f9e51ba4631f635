# SURESPAN_MODEL=ner:latest bentoml build
# The model and the requirements come from serving/bento.py; docs/deployment.md has the options.
service: surespan.serving.service:Surespan
name: surespan
include:
  - /surespan/**/*.py
  - /serving/**/*.py
  - /serving/**/*.html
  - /pyproject.toml
  - /constraints.txt
envs:
  - name: BENTOML_DO_NOT_TRACK
    value: "true"
python:
  lock_packages: false
