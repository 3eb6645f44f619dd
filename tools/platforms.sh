# shellcheck shell=bash
# What packages are built against. Each platform has a sysroot in the cache, and a build folder.
#
#   x86_64           glibc 2.28, from conda-forge, with CPython 3.10 to 3.14
#   aarch64, s390x   Debian's packages, with its Python
#   local            this system and its Python

SYSROOTS=$CACHE/sysroots

PYTHON_VERSIONS=(3.10 3.11 3.12 3.13 3.14)
# Later builds of protobuf and RE2 need a libstdc++ that is too new.
CONDA_PACKAGES=(
  sysroot_linux-64=2.28 libgcc-devel_linux-64=14 libstdcxx-devel_linux-64=14 llvmdev=22
  libprotobuf=3.21.9 re2=2022.06.01 pcre2 zlib zstd cereal fmt=9 nlohmann_json rapidjson xxhash
)
# Those of the last line are for the tests.
DEBIAN_PACKAGES=(
  libc6-dev libcereal-dev libfmt-dev libpcre2-dev libprotobuf-dev libpython3-dev libre2-dev
  libxxhash-dev libzstd-dev nlohmann-json3-dev protobuf-compiler rapidjson-dev zlib1g-dev
  libc-bin python3-numpy default-jre-headless
)

# Runs `COMMAND FOLDER ARGUMENTS...` to fill a folder, unless that has been done with the same ones.
fill_once() {
  local command=$1 folder=$2
  shift 2
  [[ $(cat "$folder/filled-with" 2>/dev/null) != "$*" ]] || return 0
  say "making $folder"
  rm -rf "$folder"
  "$command" "$folder" "$@" >&2
  echo "$*" >"$folder/filled-with"
}

conda_environment() {
  command -v micromamba >/dev/null ||
    fail "packages for glibc 2.28 need micromamba; those for the platform 'local' do not"
  micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

# Unpacks packages for another architecture from this system's sources, and installs nothing.
debian_root() {
  local root=$1 architecture=$2 apt=$1/apt llvm link package
  shift 2
  mkdir -p "$apt"/{lists,archives}/partial
  touch "$apt/status"
  local options=(
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State=$apt" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt"
    -o "APT::Sandbox::User=$(id --user --name)"
  )
  apt-get "${options[@]}" --quiet update
  for llvm in "${LLVM_VERSIONS[@]}"; do
    [[ -z $(apt-cache "${options[@]}" madison "llvm-$llvm-dev") ]] || break
  done
  apt-get "${options[@]}" --quiet --yes --no-install-recommends --download-only \
    install "llvm-$llvm-dev" "libstdc++-$(g++ -dumpversion)-dev" "$@"
  printf '%s\0' "$apt"/archives/*.deb |
    xargs --null --max-procs "$JOBS" -I '{}' dpkg-deb --extract '{}' "$root"
  rm -rf "$apt"

  find "$root" -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --no-dereference "$root$(readlink "$link")" "$link"
  done
  # What update-alternatives would have done for NumPy.
  for package in blas lapack; do
    for link in "$root"/usr/lib/*/"$package/lib$package.so.3"; do
      ln --symbolic "$link" "$(dirname "$link")/.."
    done
  done
}

# Sets `folder`, the platform's build folder, `settings`, for CMake, and `policy`, for auditwheel.
set_up_platform() {
  local platform=$1 root=$SYSROOTS/$1
  set_up_build
  set_up_java
  folder=build-$platform policy=auto
  settings=(ONNXJIT_BUILD_JAVA=ON "ONNXJIT_SYSROOT=$root")
  case $platform in
    local) settings=(ONNXJIT_BUILD_JAVA=ON) ;;
    x86_64)
      [[ $(uname -m) == x86_64 ]] || fail "packages for x86_64 are built on x86_64"
      fill_once conda_environment "$root" "${CONDA_PACKAGES[@]}"
      fill_once conda_environment "$root/old" --no-deps libgcc-ng=8.5 libstdcxx-ng=8.5
      settings+=("CMAKE_TOOLCHAIN_FILE=$PWD/cmake/toolchains/manylinux.cmake")
      policy=manylinux_2_28_x86_64
      ;;
    *)
      install_packages qemu-user
      fill_once debian_root "$root" "${platform/aarch64/arm64}" "${DEBIAN_PACKAGES[@]}"
      settings+=("CMAKE_TOOLCHAIN_FILE=$PWD/cmake/toolchains/debian.cmake"
        "ONNXJIT_ARCHITECTURE=$platform")
      ;;
  esac
}

# Prints the folder of headers of each Python that a platform has wheels for.
python_headers() {
  local platform=$1 version
  if [[ $platform != x86_64 ]]; then
    echo "$SYSROOTS/$platform"/usr/include/python3.*
    return
  fi
  for version in "${PYTHON_VERSIONS[@]}"; do
    fill_once conda_environment "$SYSROOTS/python-$version" "python=$version"
    echo "$SYSROOTS/python-$version/include/python$version"
  done
}
