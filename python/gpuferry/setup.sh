# shellcheck shell=dash
# What `gpuferry setup` and Python's `setup` run on the far host. It installs the "tarball" or
# "wheel" on its standard input, as $1 says. It exits 90 once it has said why it cannot, and 91 if
# the name gpuferry still leads to another program there.
#
# It is sent without these comments and as one line, which even csh passes on. So each line must end
# as if there were no line feed, and none may have an exclamation mark.
#
# Each release gets a folder of its own, so that the links change in one step, and a private daemon
# that is still running keeps its worker. The one before the last is removed, under a lock, since
# hosts may share a home.
refuse() { echo "$1" >&2; exit 90; };
[ "$(uname -sm)" = "Linux x86_64" ] || refuse "that host runs $(uname -sm), and the $1 is for Linux x86_64";
top=$HOME/.local/lib/gpuferry; bin=$HOME/.local/bin;
{ mkdir -p "$top" "$bin" && touch "$top/lock"; } || refuse "cannot write under $HOME/.local";
exec 9>>"$top/lock"; flock 9 || refuse "cannot lock $top/lock";
new=$(mktemp -d "$top/release.XXXXXX") || refuse "cannot write under $HOME/.local";
clean_up() { rm -rf "$new"; }; trap clean_up EXIT; trap "exit 1" HUP INT PIPE TERM;
if [ "$1" = wheel ]; then
  cat >"$new/wheel.zip" || refuse "cannot write under $HOME/.local";
  if command -v python3 >/dev/null; then python3 -m zipfile -e "$new/wheel.zip" "$new/wheel";
  else unzip -q "$new/wheel.zip" -d "$new/wheel"; fi || refuse "python3 or unzip could not unpack it";
  [ -d "$(echo "$new"/wheel/gpuferry-*.data/data/bin)" ] || refuse "it holds no programs: give the wheel whose name has manylinux";
  { mv "$new"/wheel/gpuferry-*.data/data/* "$new" && chmod +x "$new"/bin/*; } || refuse "cannot write under $HOME/.local";
  rm -rf "$new/wheel" "$new/wheel.zip";
else
  tar -xzf - -C "$new" --strip-components=1 --no-same-owner || refuse "tar could not unpack it";
fi;
for each in gpuferry gpuferryd gpuferry-worker; do
  [ -x "$new/bin/$each" ] || refuse "it holds no bin/$each, so it is not a release";
done;
{ "$new/bin/gpuferryd" --version && "$new/bin/gpuferry" --version; } >/dev/null || refuse "its programs do not run there";
old=$(readlink "$top/current");
{ ln -sfn "$new" "$top/next" && mv -T "$top/next" "$top/current"; } || refuse "cannot replace $top/current";
trap - EXIT;
for each in "$top"/release.*; do [ "$each" -ef "$new" ] || [ "$each" -ef "$old" ] || rm -rf "$each"; done;
for each in gpuferry gpuferryd; do
  [ -e "$bin/$each" ] || [ -L "$bin/$each" ] || ln -s "$top/current/bin/$each" "$bin/$each" || refuse "cannot link into $bin";
  [ "$bin/$each" -ef "$new/bin/$each" ] || echo "warning: $bin/$each is not from gpuferry setup, and was left as it is" >&2;
done;
[ "$(PATH="$PATH:$bin"; command -v gpuferry)" -ef "$new/bin/gpuferry" ] || exit 91
