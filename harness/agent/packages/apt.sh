# shellcheck shell=sh disable=SC2154 # debian.sh lists the variables that the controller sets
# Takes packages from a Debian archive through a private apt, which needs no root and installs nothing.
# Each package is unpacked once, into the cache, and an install is made of hard links to its files.

# The Debian archive among the host's own sources. A container may have sources and no lists yet.
# shellcheck disable=SC2016 # the placeholder is apt's
hosts_mirror() {
    {
        apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages'
        apt-get indextargets --format '$(REPO_URI)' --no-release-info | grep '/debian/$'
    } 2>/dev/null | sed -n '1s|/$||p'
}

# open_archive MIRROR SUITE ARCHITECTURE [KEYRING]: the functions below then read this part of the archive.
open_archive() {
    signer=${4:-/usr/share/keyrings/debian-archive-keyring.gpg}
    [ -r "$signer" ] || fail "the host has no $signer; install debian-archive-keyring, or give \`keyring\`"
    state=$cache/apt-$({ echo "$1 $2 $3" && cat "$signer"; } | sha256sum | cut -c 1-20)
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty" && touch "$state" || return
    exec 8>"$state/in-use"
    flock --nonblock 8 || { progress "waiting for another run that reads $2 for $3" && flock 8; } || return
    echo "deb [signed-by=$signer target=Packages] $1 $2 main" >"$state/sources.list" || return
    # This is read after the host's own settings: its proxy must apply, but not its hooks or its pins.
    cat >apt.conf <<CONFIG || return
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
APT::Architecture "$3";
APT::Architectures { "$3"; };
APT::Install-Recommends "false";
APT::Get::AllowUnauthenticated "false";
APT::Sandbox::User "$(id -un)";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowReleaseInfoChange "true";
Acquire::ForceHash "SHA256";
Acquire::Retries "3";
Dir::Cache "$state";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
Dir::Log "$state";
Dir::State "$state";
Dir::State::status "$PWD/status";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::Etc::Preferences "$state/empty/preferences";
Dir::Etc::PreferencesParts "$state/empty";
CONFIG
    true >status
    progress "reading the list of packages of $2 for $3"
    archive update --error-on=any
}

archive() {
    apt-get --config-file apt.conf --quiet --yes "$@"
}

# A suite without this architecture is no error to apt.
archive_has_a_c_library() {
    apt-cache --config-file apt.conf show libc6 2>/dev/null | grep -q ^Filename
}

# leave_out PACKAGE...: apt takes these for installed, in any version that is asked for.
leave_out() {
    printf '%s\n' 'Package: left-out' 'Status: install ok installed' 'Version: 1' 'Architecture: all' \
        "Provides: $(printf '%s (= 9:999), ' "$@" | sed 's/, $//')" >status
}

# resolve DEPENDENCY...: lists, in `wanted`, the files that satisfy these. Each line has the package,
# its version, its size and its checksum.
resolve() {
    archive satisfy --print-uris "$@" >resolution || { cat resolution && return 1; }
    read_uris <resolution >wanted
}

read_uris() {
    sed -n "s/%3a/:/g; s/^'[^ ]*' \([^_]*\)_\([^_]*\)_[^ ]* \([0-9]*\) SHA256:/\1 \2 \3 /p"
}

# fetch WHAT ROLE FOLDER: puts the packages that `wanted` lists into FOLDER.
fetch() {
    missing='' bytes=0
    while read -r package version size checksum; do
        [ -d "$cache/deb-$checksum" ] || missing="$missing $package=$version" bytes=$((bytes + size))
    done <wanted
    if [ -n "$missing" ]; then
        progress "downloading $1 ($((bytes / 1000000 + 1)) MB)"
        # shellcheck disable=SC2086 # one word for each package
        archive download $missing
        progress "unpacking $1"
    fi
    while read -r package version _ checksum; do
        add_package "$package"_*.deb "$checksum" "$3"
        rm -f "$package"_*.deb
        echo "$2 $package $version $checksum" >>"$prefix/packages"
    done <wanted
}

# add_package FILE CHECKSUM FOLDER
add_package() {
    [ -d "$cache/deb-$2" ] || unpack_package "$1" "$cache/deb-$2"
    touch "$cache/deb-$2"
    mkdir -p "$3"
    cp --archive --link --remove-destination "$cache/deb-$2/." "$3"
}

# unpack_package FILE FOLDER: the layout is that of a merged /usr, whichever the package has.
unpack_package() {
    mkdir unpacked
    merge_usr unpacked
    { dpkg-deb --fsys-tarfile "$1" || true >damaged; } | tar --extract --directory unpacked --no-same-owner \
        --no-same-permissions --keep-directory-symlink --exclude=./usr/share/doc --exclude=./usr/share/man
    [ ! -e damaged ] || fail "dpkg-deb cannot unpack $1"
    dpkg-deb --info "$1" postinst 2>/dev/null | alternatives | while read -r link target; do
        mkdir -p "unpacked${link%/*}"
        [ -e "unpacked$link" ] || ln -sfn "$target" "unpacked$link"
    done
    # An absolute link would lead to the host's file of the same name.
    find unpacked -type l -lname '/*' | while IFS= read -r link; do
        ln --symbolic --force --no-dereference --relative "unpacked$(readlink "$link")" "$link"
    done
    # Another run may have unpacked the same package meanwhile.
    mv -T unpacked "$2" 2>/dev/null || [ -d "$2" ]
    rm -rf unpacked
}

merge_usr() {
    for folder in bin sbin lib lib64; do
        mkdir -p "$1/usr/$folder"
        ln -s "usr/$folder" "$1/$folder"
    done
}

# No maintainer script runs. This prints the links that the one on standard input asks of update-alternatives.
alternatives() {
    grep -v '^[[:space:]]*#' | tr -s ' \t\134' '\n' | awk '
        { word[NR] = $0 }
        END {
            for (at = 1; at <= NR; at++) {
                pair = word[at + 1] " " word[at + 3]
                if (word[at] ~ /^--(install|slave)$/ && pair ~ /^\/[^$]* \/[^$]*$/ && pair !~ /\/man\/|\.\.\//) print pair
            }
        }'
}
