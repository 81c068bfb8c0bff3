#include "server/gpu/simulator/sim_host.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>

#include "common/base/files.h"
#include "common/base/units.h"
#include "kernels/args.h"

namespace gpuferry {
namespace {

constexpr double kThreadByteRate = 10e9;
constexpr double kHostByteRate = 50e9;
constexpr double kThreadOperationRate = 20e9;
constexpr double kForkSeconds = 4e-6;
constexpr double kCallSeconds = 30e-9;
constexpr double kThreadReadRate = 3e9;
constexpr double kWriteRate = 2e9;

// From -1 to 1.
double Signed(uint64_t bits) {
  return static_cast<double>(bits >> 11) / static_cast<double>(uint64_t{1} << 52) - 1;
}

}  // namespace

SimHost::SimHost(SimConfig config) : config_(std::move(config)), random_(config_.seed) {}

uint64_t SimHost::verifiable_bytes() const { return 64 * kKiB; }

void SimHost::BeginRun(uint64_t ordinal) {
  random_.seed(config_.seed << 32 | ordinal);
  run_seed_ = random_();
  fault_ = ordinal == 0 ? config_.fault : SimFault::kNone;
  allocations_ = 0;
}

bool SimHost::RefusesAllocation() {
  return ++allocations_ == config_.failing_allocation && fault_ == SimFault::kOom;
}

std::vector<uint32_t> SimHost::nodes() const {
  std::vector<uint32_t> nodes(config_.nodes);
  std::iota(nodes.begin(), nodes.end(), 0);
  return nodes;
}

absl::StatusOr<Buffer> SimHost::AllocateOnNode(uint32_t node, uint64_t bytes) {
  ASSIGN_OR_RETURN(Buffer pages, MapPages(bytes, Pages::kSparse));
  const Span span = *pages;
  bound_[span.host] = node;
  return Buffer(span, [this, span, kept = std::make_shared<Buffer>(std::move(pages))] {
    bound_.erase(span.host);
  });
}

std::optional<uint32_t> SimHost::NodeAt(const void* address) const {
  const auto found = bound_.find(address);
  return found == bound_.end() ? std::nullopt : std::optional(found->second);
}

void SimHost::SetTraffic(uint32_t gpu, SimEngine direction, bool flowing) {
  for (const auto& [other, scheduler] : schedulers_) {
    if (!config_.ShareSwitch(gpu, other)) continue;
    scheduler->RunUntil(now_);
    scheduler->SetTraffic(direction, flowing);
  }
}

void SimHost::Parallel(uint32_t threads, uint64_t items, CpuCost cost, Body body) {
  if (BeginAccess()) body(0, items);
  const auto used =
      static_cast<double>(std::clamp<uint64_t>(items, 1, std::min(threads, this->threads())));
  const double seconds = std::max(cost.bytes / std::min(kThreadByteRate * used, kHostByteRate),
                                  cost.operations / (kThreadOperationRate * used));
  Spend((seconds + (used > 1 ? kForkSeconds : kCallSeconds)) * Noise());
}

absl::Status SimHost::ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) {
  if (BeginAccess()) RETURN_IF_ERROR(ReadExactly(fd, offset, to.host, to.size));
  Spend(static_cast<double>(to.size) / (kThreadReadRate * std::min(threads, this->threads())) *
        Noise());
  return absl::OkStatus();
}

absl::Status SimHost::WriteAt(int fd, uint64_t offset, Span from) {
  if (BeginAccess()) RETURN_IF_ERROR(WriteExactly(fd, offset, from.host, from.size));
  Spend(static_cast<double>(from.size) / kWriteRate * Noise());
  return absl::OkStatus();
}

void SimHost::Spend(double seconds) {
  now_ += seconds;
  sleep_owed_ += seconds * config_.pace;
  if (sleep_owed_ >= 1e-3)
    std::this_thread::sleep_for(std::chrono::duration<double>(std::exchange(sleep_owed_, 0)));
}

double SimHost::Noise() {
  // The sum of three uniform draws has a standard deviation of 1, and no far tail.
  return 1 + config_.noise * (Signed(random_()) + Signed(random_()) + Signed(random_()));
}

double SimHost::Drift(uint64_t kind) const {
  return 1 + config_.drift * Signed(Pattern{Pattern{run_seed_}.Word(kind)}.Word(0));
}

bool SimHost::BeginAccess() {
  if (!verifying()) return false;
  for (const auto& [gpu, scheduler] : schedulers_) scheduler->RunUntil(now_);
  return true;
}

}  // namespace gpuferry
