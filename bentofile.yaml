# SURESPAN_MODEL=ner:latest SURESPAN_RULES=rules.yaml bentoml build
# The service adds the package, the model, the rules and the requirements; see serving/bento.py.
# `surespan build` does the same without a checkout.
service: surespan.serving.service:Surespan
name: surespan
include: []
