#include "client/commands/commands.h"
#include "common/base/files.h"

int main(int argc, char** argv) {
  gpuferry::GuardStandardStreams();
  return gpuferry::RunClient({argv, argv + argc});
}
