# Any image with pip 22.3 or newer, and Python 3.11 or newer (3.11.4 for `trainhub restore`).
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY examples/two_ranks.py examples/
COPY trainhub trainhub
COPY hub hub
# The Kubernetes client's generated classes are half of the install, and the hub speaks raw JSON instead.
# The import proves that, and leaves bytecode for only what the hub loads.
RUN python3 -m venv --without-pip /opt/trainhub \
 && python3 -m pip --python /opt/trainhub/bin/python install --no-cache-dir --no-compile -c constraints.txt . \
 && cd /opt/trainhub/lib/python3*/site-packages/kubernetes \
 && rm -f client/api/*_api.py client/models/v*.py aio/client/api/*_api.py aio/client/models/v*.py \
 && /opt/trainhub/bin/python -I -c "import hub.cli.main, hub.cli.serving, hub.k8s.pool" \
 && mkdir /state

FROM ${BASE}
COPY --from=build /opt/trainhub /opt/trainhub
COPY --from=build --chown=10001:10001 /state /var/lib/trainhub
ENV PATH=/opt/trainhub/bin:$PATH \
    HOME=/tmp \
    TRAINHUB_SERVER__HOST=0.0.0.0 \
    TRAINHUB_SERVER__STATE=/var/lib/trainhub/state
# A number, since Kubernetes cannot tell that a name is not root.
USER 10001:10001
WORKDIR /var/lib/trainhub
EXPOSE 8066 8067
ENTRYPOINT ["trainhub"]
CMD ["serve"]
