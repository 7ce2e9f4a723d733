# How the steps of .ci/run get what they need. What several steps share is made once, in $scratch.
# shellcheck shell=bash disable=SC2154

unset PYTHONPATH  # or the tests might import another timeweft than the one that a step installed
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

quietly() {
    "$@" > "$scratch/log" 2>&1 || { cat "$scratch/log"; return 1; }
}

need_debian() {
    local present sudo=()
    present=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | grep -cx installed) || true
    [ "$present" -lt $# ] || return 0
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    quietly "${sudo[@]}" apt-get update
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}

need_java() {
    need_debian openjdk-17-jre-headless
    JAVA_HOME=/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)
    export JAVA_HOME
}

# need_conda FOLDER PLATFORM PACKAGE...  Without micromamba the step ends here, which fails in CI.
need_conda() {
    if ! command -v micromamba > /dev/null; then
        echo "The rest of $step was NOT RUN: it needs micromamba." | tee -a "$scratch/times"
        [ -z "${CI:-}" ] || exit 1
        exit 0
    fi
    quietly micromamba create -y -p "$scratch/$1" -c conda-forge ${2:+--platform "$2"} "${@:3}"
}

pip_install() {
    pip install --no-compile "$@"
}

# requirements_of EXTRA...  Prints what the package and those extras depend on, one to a line.
requirements_of() {
    python - "$@" << 'END'
import sys, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = [line for extra in sys.argv[1:] for line in project["optional-dependencies"][extra]]
print(*project["dependencies"], *(line for line in extras if "timeweft" not in line), sep="\n")
END
}

# enter_venv NAME [PYTHON]
enter_venv() {
    [ -d "$scratch/$1" ] || "${2:-/usr/bin/python3}" -m venv "$scratch/$1"
    # shellcheck disable=SC1090
    source "$scratch/$1/bin/activate"
}

# The checkout without what was built in it.
enter_copy() {
    if [ ! -d "$scratch/$1" ]; then
        mkdir "$scratch/$1"
        git -C "$checkout" ls-files -z --cached --others --exclude-standard |
            tar -C "$checkout" --null --ignore-failed-read -cT - | tar -C "$scratch/$1" -x
    fi
    cd "$scratch/$1" || exit
}

as_in_readme() {
    grep -qxF "$1" README.md || { echo "The README no longer says: $1"; exit 1; }
    time bash -c "$1"
}

# Sets $sdist.
need_sdist() {
    [ -d "$scratch/dist" ] || (
        enter_venv packaging
        pip_install build auditwheel patchelf abi3audit
        enter_copy source
        quietly python -m build --sdist --outdir "$scratch/dist"
    )
    sdist=$(echo "$scratch"/dist/*.tar.gz)
}

# Sets $wheel: built from the sdist and repaired to manylinux, as it would be published.
need_wheel() {
    need_sdist
    [ -d "$scratch/repaired" ] || (
        enter_venv packaging
        pip wheel --no-deps --no-cache-dir --wheel-dir "$scratch/dist" "$sdist"
        quietly auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/dist/*.whl
    )
    wheel=$(echo "$scratch"/repaired/*.whl)
}

# build_into FOLDER  For builds that the environment changes.
build_into() {
    need_sdist
    pip install --no-deps --no-cache-dir --target "$1" "$sdist"
}

# The wheel with the newest of every library and tool, in a copy of the checkout.
enter_full_venv() {
    need_wheel
    [ -d "$scratch/full" ] || (
        enter_venv full
        pip_install torch==2.13.0 "pyspark[connect]" "${wheel}[test,spark,bench,lint]"
        python -c "import pyspark, torch"  # or their tests would be skipped
    )
    enter_venv full
    enter_copy outside
}
