service: surespan.serving.service:Surespan
name: surespan
include:
  - /surespan/**/*.py
  - /serving/**/*.py
python:
  # Locking would write the address of the builder's package index into the bento.
  lock_packages: false
  # The base install of pyproject.toml, for a Linux image; a test keeps the two alike.
  packages:
    - bentoml>=1.4.40,<1.5
    - huggingface-hub>=0.34
    - numpy>=2
    - onnxruntime-gpu>=1.23
    - psutil>=6
    - pydantic>=2.9
    - pyyaml>=6
    - regex>=2025.9.1
    - starlette>=0.40
    - tokenizers>=0.22,<0.24
    - tqdm>=4.66
    - typer>=0.16
