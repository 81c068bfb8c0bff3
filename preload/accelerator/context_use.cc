#include "preload/accelerator/context_use.h"

#include "preload/accelerator/helpers.h"

namespace gpuferry::accelerator {
namespace {

std::atomic<unsigned> uses = 0;
std::atomic<unsigned> ends = 0;

}  // namespace

ContextUse::ContextUse() { ++uses; }
ContextUse::~ContextUse() { --uses; }
bool ContextUse::Unwanted() { return ends > 0; }

ContextEnd::ContextEnd() {
  ++ends;
  const Backoff backoff;
  while (uses > 0 && !InForkedChild() && backoff.waited() < std::chrono::seconds(1))
    backoff.Pause();
}

ContextEnd::~ContextEnd() { --ends; }

}  // namespace gpuferry::accelerator
