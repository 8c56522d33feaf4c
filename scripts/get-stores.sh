#!/bin/sh
# Gets the object stores that the tests run: MinIO from conda-forge, and Microsoft's Azurite from npm.
#
# Both go in .tools, with links in .tools/bin, where tests/servers.py looks. One that is already on PATH is used as it is.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
mkdir -p "$tools/bin"

present() {
    [ -e "$tools/bin/$1" ] || command -v "$1" >/dev/null
}

if ! present minio; then
    echo "Getting MinIO"
    micromamba create --quiet --yes --prefix "$tools/minio" --channel conda-forge minio-server=2025.01.20 &&
        ln -sf ../minio/bin/minio "$tools/bin/minio" ||
        echo "Could not get MinIO. Its tests are skipped until micromamba or minio is on PATH." >&2
fi

if ! present azurite-blob; then
    echo "Getting Azurite"
    npm install --prefix "$tools/azurite" --ignore-scripts --no-audit --no-fund --loglevel error azurite@3.38.0 &&
        ln -sf ../azurite/node_modules/.bin/azurite-blob "$tools/bin/azurite-blob" ||
        echo "Could not get Azurite. Its tests are skipped until npm or azurite-blob is on PATH." >&2
fi
