#!/bin/sh
# Gets the programs that the tests run from the machine's own apt archive: get-programs.sh PACKAGE...
#
# Each package is unpacked into .tools with whatever libraries the machine lacks, and is never installed, so this
# needs no root and starts no service. Launchers go in .tools/bin, where tests/servers.py looks.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"

missing=""
for package in "$@"; do
    unpacked="$tools/root/usr/share/doc/$package" # a library's may be a link to a package that is not unpacked
    [ -e "$unpacked" ] || [ -L "$unpacked" ] || command -v "$package" >/dev/null || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Tests that need these are skipped until you install them:$missing" >&2
    exit 0
fi

apt() {
    apt-get -qq -o Dir::State::lists="$tools/apt/lists" -o Dir::Cache="$tools/apt" -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
mkdir -p "$tools/apt/lists/partial" "$tools/apt/archives/partial" "$tools/root" "$tools/bin"
apt update || echo "The package lists could not be fetched." >&2
for package in $missing; do
    echo "Unpacking $package into .tools"
    if apt install --yes --download-only --reinstall --no-install-recommends "$package"; then
        find "$tools/apt/archives" -name '*.deb' -exec dpkg-deb --extract {} "$tools/root" \; -delete
    else
        echo "Could not get $package. Tests that need it are skipped until you install it." >&2
    fi
done
rm -rf "$tools/apt"

cd "$tools/root"
# Debian's Alertmanager reads its templates from a fixed folder. Make that path relative, at the same length.
if [ -e usr/bin/prometheus-alertmanager ]; then
    LC_ALL=C sed -i 's|/usr/share/prometheus/alertmanager|usr/share/prometheus//alertmanager|g' usr/bin/prometheus-alertmanager
fi
echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' >fonts.conf

for program in usr/bin/prom* usr/bin/amtool usr/bin/redis-server usr/lib/chromium/chromium usr/lib/postgresql/*/bin/*; do
    [ -x "$program" ] || continue
    launcher="$tools/bin/$(basename "$program")"
    cat >"$launcher" <<LAUNCHER
#!/bin/sh
root="\$(cd "\$(dirname "\$0")/../root" && pwd)"
for folder in "\$root"/lib/*-linux-gnu "\$root"/usr/lib/*-linux-gnu "\$root"/usr/lib/*-linux-gnu/pulseaudio; do
    export LD_LIBRARY_PATH="\$folder\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
[ -d /etc/fonts ] || export FONTCONFIG_FILE="\$root/fonts.conf"
[ $program != usr/bin/prometheus-alertmanager ] || cd "\$root"
exec "\$root/$program" "\$@"
LAUNCHER
    chmod +x "$launcher"
done
