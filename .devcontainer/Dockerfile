# This image includes git and make.
FROM python:3.12-bookworm

# A new volume takes its owner from the directory over which it is mounted.
RUN useradd --create-home --shell /bin/bash instructor \
    && install --directory --owner instructor --group instructor /workspaces/lipkit
COPY copy-clone /usr/local/bin/copy-clone
RUN chmod 755 /usr/local/bin/copy-clone
USER instructor
