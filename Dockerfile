# The local server. docs/guides/containers.md says how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md ./
COPY cli cli
COPY lambdas lambdas
COPY server server
COPY stacks stacks
RUN python -m venv /opt/rowq && /opt/rowq/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM python:3.13-slim
COPY --from=build /opt/rowq /opt/rowq
ENV PATH=/opt/rowq/bin:$PATH
RUN useradd --uid 10001 --user-group --create-home --home-dir /data rowq
USER 10001:10001
# The server keeps its data in ./.rowq, where `rowq backup` also looks.
WORKDIR /data
VOLUME /data
EXPOSE 9324
# Unlike urllib, http.client ignores any proxy in the container's environment.
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s \
  CMD ["python", "-I", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 9324); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
# On this address the server starts only with ROWQ_ADMIN_KEY, or with --trust-network.
ENTRYPOINT ["rowq", "serve", "--host", "0.0.0.0"]
