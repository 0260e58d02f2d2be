FROM python:3.13-slim-trixie

# Chromium is for browser bots and bubblewrap for the shell. Tini reaps the processes that they leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap chromium curl fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[cluster]' \
    && useradd --create-home --uid 1000 relevo \
    && install --directory --owner relevo --mode 700 /data

ENV RELEVO_HOME=/data RELEVO_HOST=0.0.0.0
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8710
ENTRYPOINT ["tini", "--"]
CMD ["relevo", "serve"]
