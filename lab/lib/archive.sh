# shellcheck shell=bash
# Debian's archive, read through a private apt in the current folder. Foreign packages and
# sources come this way, so that the machine's own apt and dpkg never learn of them.

# Fixed, because the tests know the faults of this release's MPIs.
ARCHIVE_SUITE=bookworm
ARCHIVE_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the Debian mirror that apt uses, or nothing on another distribution.
debian_mirror() {
    # shellcheck disable=SC2016  # The placeholder is apt's.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

# open_archive deb|deb-src ARCHITECTURE
open_archive() {
    local state=$PWD/apt
    mkdir -p "$state"/{lists,archives}/partial "$state/empty"
    : >"$state/status"
    echo "$1 [signed-by=$ARCHIVE_KEYRING target=Packages,Sources] $(debian_mirror) $ARCHIVE_SUITE main" \
        >"$state/sources.list"

    # This is read after the machine's own settings: its proxy must apply, but not its hooks.
    cat >"$state/apt.conf" <<CONFIG
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "$2";
APT::Architectures { "$2"; };
APT::Sandbox::User "$(id -un)";
Acquire::Retries "3";
Dir::Cache "$state";
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::Etc::Preferences "$state/empty/preferences";
Dir::Etc::PreferencesParts "$state/empty";
CONFIG
    archive update --error-on=any
}

# archive APT-GET-ARGUMENT...
archive() {
    apt-get --config-file apt/apt.conf --quiet --yes "$@"
}

# unpack_source PACKAGE
# Unpacks the upstream tarball, without Debian's patches, into ./PACKAGE. Only that file is
# fetched, since some mirrors lack the others.
unpack_source() {
    local uri file checksum
    open_archive deb-src amd64
    read -r uri file _ checksum < <(archive source --print-uris "$1" | grep -E '\.orig\.tar\.[a-z0-9]+ ')
    /usr/lib/apt/apt-helper --config-file apt/apt.conf download-file "${uri//\'/}" "$PWD/$file" "$checksum"
    mkdir "$1"
    tar --extract --file "$file" --directory "$1" --strip-components 1 --no-same-owner
}
