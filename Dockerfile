# docker build -t surespan .                        for CPUs
# docker build -t surespan:cuda --target cuda .     for NVIDIA GPUs
#
# export SURESPAN_API_KEY="$(openssl rand -hex 32)"
# docker run -p 127.0.0.1:3000:3000 -e SURESPAN_API_KEY -v "$PWD/models/bundle:/model:ro" surespan
# curl -H "Authorization: Bearer $SURESPAN_API_KEY" http://127.0.0.1:3000/model
#
# With no key, only clients inside the container are answered. -e SURESPAN_PUBLIC=true answers all.
# --build-arg EXTRAS=ja adds MeCab, and PACKAGES=ipadic its other dictionary.
# tests/install/test_image.py replays the steps of the CPU target.

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/surespan/bin:$PATH

FROM base AS build
ARG EXTRAS=""
ARG PACKAGES=""
WORKDIR /src
COPY . .
RUN python -m venv /opt/surespan
RUN pip install --no-cache-dir --prefer-binary -c constraints.txt ".${EXTRAS:+[$EXTRAS]}" $PACKAGES

# CUDA and cuDNN come as wheels, so they match ONNX Runtime. The driver comes from the host.
FROM build AS build-cuda
RUN pip install --no-cache-dir --prefer-binary -c constraints.txt ".[gpu]"

FROM base AS runtime
# It writes only under /tmp, so the rest may be read-only.
ENV SURESPAN_MODEL=/model BENTOML_PORT=3000 BENTOML_DO_NOT_TRACK=true
ENV HOME=/tmp BENTOML_HOME=/tmp/bentoml PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 3000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-I", "-c", \
    "import http.client, os, sys; \
server = http.client.HTTPConnection('127.0.0.1', os.environ['BENTOML_PORT']); \
server.request('GET', '/readyz'); \
sys.exit(server.getresponse().status != 200)"]
ENTRYPOINT ["surespan"]
CMD ["serve", "--host", "0.0.0.0"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/surespan /opt/surespan
# With device cuda, a missing GPU stops the server, and is not a slow surprise.
ENV SURESPAN_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build /opt/surespan /opt/surespan
