#include "client/commands/commands.h"
#include "lib/base/files.h"

int main(int argc, char** argv) {
  gpuferry::GuardStandardStreams();
  return gpuferry::RunClient({argv, argv + argc});
}
