# shellcheck shell=bash
# Installs what the other scripts need. They source it from the top of the checkout.

# A script's help is the comment under its first line.
case ${1-} in
-h | --help)
    sed -n '1d; /^#/!q; s/^# \?//p' "scripts/${0##*/}"
    exit 0
    ;;
esac

LIBRARY_PACKAGES=(zlib1g-dev libdeflate-dev libzstd-dev liblz4-dev libdw-dev libelf-dev)
CUBIN_READERS=(nvidia-cuda-cuobjdump==13.2.51 nvidia-cuda-nvdisasm==13.2.51)

# The status of a check that cannot run here, as in Automake.
export SKIPPED=77

# Each LLVM formats a little differently and finds other things, so the linters are pinned.
LINT_LLVM=14

say() {
    printf '==> %s\n' "$*" >&2
}

is_installed() {
    dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        say "that takes root, and there is no sudo; have this run: $*"
        return 1
    fi
}

# One unreachable source fails the update, but need not keep our packages from installing.
update_package_lists() {
    [ -n "${lists_are_fresh:-}" ] || as_root apt-get update -qq || true
    lists_are_fresh=1
}

need_packages() {
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian or Ubuntu, so nothing is installed; assuming the like of: $*"
        return
    fi
    local package missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing with apt: ${missing[*]}"
    update_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
}

# For packages that only some releases have. What needs a missing one is skipped aloud.
want_packages() {
    command -v apt-get >/dev/null || return 0
    local package offered=()
    for package; do
        is_installed "$package" && continue
        update_package_lists
        apt-cache policy "$package" | grep 'Candidate: [0-9]' >/dev/null && offered+=("$package")
    done
    need_packages "${offered[@]}"
}

need_build_tools() {
    need_packages gcc g++ make libc6-dev "${LIBRARY_PACKAGES[@]}"
}

can_cross_build() {
    [ "$(uname -m)" != aarch64 ] && command -v apt-get >/dev/null
}

need_cross_tools() {
    need_packages make g++-aarch64-linux-gnu qemu-user
}

need_python_tools() {
    need_packages python3 python3-venv ca-certificates
    if ! cmp -s scripts/requirements.txt build/venv/requirements.txt ||
        ! build/venv/bin/pytest --version >/dev/null 2>&1; then
        say "installing into build/venv with pip: $(xargs <scripts/requirements.txt)"
        python3 -m venv --clear build/venv
        build/venv/bin/pip install -q --disable-pip-version-check -r scripts/requirements.txt
        cp scripts/requirements.txt build/venv/
    fi
}

# What the Python package can work with. These stay out of build/venv, which shows that it needs none.
want_python_extras() {
    local list=scripts/requirements-extras.txt folder=build/python-extras
    cmp -s "$list" "$folder/requirements.txt" && return
    say "installing into $folder with pip: $(xargs <"$list")"
    rm -rf "$folder"
    if build/venv/bin/pip install -q --disable-pip-version-check --target "$folder" -r "$list"; then
        cp "$list" "$folder/requirements.txt"
    else
        say "that failed, so the tests that need them will skip"
    fi
}

# What the packaging tests judge the wheel with.
want_wheel_checkers() {
    local list=scripts/requirements-wheel.txt folder=build/wheel-checkers
    cmp -s "$list" "$folder/requirements.txt" && return
    say "installing into $folder with pip: $(xargs <"$list")"
    python3 -m venv --clear "$folder"
    if "$folder/bin/pip" install -q --disable-pip-version-check -r "$list"; then
        cp "$list" "$folder/requirements.txt"
    else
        say "that failed, so the tests that need them will skip"
    fi
}

# The graft's tests read nvcc's output with these, and not every toolkit comes with them.
want_cubin_readers() {
    command -v nvcc >/dev/null || return 0
    PATH=$PATH:$PWD/build/cubin-readers/nvidia/cu13/bin
    if ! command -v cuobjdump >/dev/null || ! command -v nvdisasm >/dev/null; then
        say "installing into build/cubin-readers with pip: ${CUBIN_READERS[*]}"
        build/venv/bin/pip install -q --disable-pip-version-check --target build/cubin-readers \
            "${CUBIN_READERS[@]}" || say "that failed, so the tests that need them will skip"
    fi
}

# Unpacks Debian's packages, and those that they need and the system lacks, into a folder. Installing
# them would add users and start daemons.
unpack_packages() (
    mkdir -p "$1" && cd "$1" || exit
    plan=$(apt-get install --simulate --reinstall --no-install-recommends "${@:2}") || exit
    awk '$1 == "Inst" { print $2 }' <<<"$plan" | xargs apt-get download -qq || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" . && rm "$package" || exit
    done
)

from_conda_forge() {
    micromamba create -y -q -p "$1" --override-channels -c conda-forge "${@:2}"
}

from_pypi() {
    build/venv/bin/pip install -q --disable-pip-version-check --target "$@"
}

# want_cluster_tool NAME INSTALLER PACKAGE... fills build/launchers/NAME. If that fails, the tests
# that need it skip, and give the reason that is left in NAME.failed.
want_cluster_tool() {
    local folder=$PWD/build/launchers/$1
    [ "$(cat "$folder/installed" 2>/dev/null)" != "${*:2}" ] || return 0
    say "installing into build/launchers/$1: ${*:3}"
    rm -rf "$folder" && mkdir -p build/launchers
    if "$2" "$folder" "${@:3}" >"$folder.failed" 2>&1; then
        echo "${*:2}" >"$folder/installed" && rm "$folder.failed"
    else
        rm -rf "$folder"
        say "that failed, so the tests that need it will skip"
    fi
}

# conda-forge's Slurm cannot load its own plugins. PyTorch takes a gigabyte, so it must be asked for.
want_cluster_tools() {
    want_packages iproute2 || true
    if [ ! -d build/launchers/slurm ] && command -v apt-get >/dev/null; then update_package_lists; fi
    want_cluster_tool slurm unpack_packages slurmctld slurmd slurm-client slurm-wlm-basic-plugins
    want_cluster_tool openmpi from_conda_forge openmpi
    want_cluster_tool mpich from_conda_forge mpich
    want_cluster_tool intel from_conda_forge impi_rt
    want_cluster_tool duckdb from_pypi duckdb-cli
    [ -z "${WITH_TORCH:-}" ] || want_cluster_tool torch from_conda_forge pytorch-cpu pytorch-lightning nomkl
}

need_linters() {
    need_packages shellcheck check
    want_packages "clang-format-$LINT_LLVM" "clang-tidy-$LINT_LLVM" eslint
    need_python_tools
}
