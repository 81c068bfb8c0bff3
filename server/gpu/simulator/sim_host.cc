#include "server/gpu/simulator/sim_host.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <thread>

#include "kernels/args.h"
#include "lib/base/files.h"
#include "lib/model/links.h"

namespace gpuferry {
namespace {

constexpr double kThreadByteRate = 10e9;
constexpr double kHostByteRate = 50e9;
constexpr double kThreadOperationRate = 20e9;
constexpr double kForkSeconds = 4e-6;
constexpr double kHostCallSeconds = 30e-9;
constexpr double kThreadReadRate = 3e9;
constexpr double kWriteRate = 2e9;
constexpr double kFaultRate = 1.3e9;
constexpr double kHugeFaultRate = 2.5e9;
constexpr double kUplinkEfficiency = 0.9;
constexpr double kConfidentialRate = 5.3e9;
// What busy host memory leaves of the CPU's copies, and of the link's each way.
constexpr double kBusyMemoryShare = 0.46;
constexpr double kBusyMemorySendShare = 0.84;
constexpr double kBusyMemoryReceiveShare = 0.95;

// From -1 to 1.
double Signed(uint64_t bits) {
  return static_cast<double>(bits >> 11) / static_cast<double>(uint64_t{1} << 52) - 1;
}

}  // namespace

void SimHost::BeginRun(uint64_t ordinal) {
  random_.seed(config_.seed << 32 | ordinal);
  run_seed_ = random_();
  fault_ = ordinal < config_.fault_runs ? config_.fault : SimFault::kNone;
  allocations_ = 0;
  run_start_ = now_;
  ++runs_;
}

SimFault SimHost::FaultOf(uint32_t gpu) const {
  return config_.faulty_gpu.value_or(gpu) == gpu ? fault_ : SimFault::kNone;
}

bool SimHost::IsBusy(uint32_t gpu) const {
  return (config_.busy_gpu == gpu && now_ - run_start_ >= config_.busy_after) ||
         (!config_.busy_file.empty() && access(config_.busy_file.c_str(), F_OK) == 0);
}

uint64_t SimHost::RunsOn(uint32_t gpu) const {
  return runs_on_.contains(gpu) ? runs_on_.at(gpu).size() : 0;
}

double SimHost::LinkRate(uint32_t gpu, SimEngine direction) {
  runs_on_[gpu].insert(runs_);
  const SimModel& model = config_.model;
  const bool sending = direction == SimEngine::kSend;
  double rate = (sending ? model.send_rate : model.receive_rate) * config_.width / model.width /
                (1U << (model.generation - config_.generation));
  if (config_.uplink) rate = std::min(rate, UplinkRate());
  if (config_.confidential) rate = std::min(rate, kConfidentialRate);
  if (config_.busy_memory) rate *= sending ? kBusyMemorySendShare : kBusyMemoryReceiveShare;
  if (config_.slow_gpu == gpu) rate *= config_.slow_scale;
  const uint32_t other = config_.busy_gpu.value_or(gpu);
  if (config_.busy_scale < 1 && config_.ShareSwitch(gpu, other) && IsBusy(other))
    rate *= config_.busy_scale;
  return rate * config_.scale * (sending ? config_.send_scale : config_.receive_scale);
}

double SimHost::UplinkRate() const {
  const SimLink uplink = config_.uplink.value_or(SimLink{config_.slot_generation, 16});
  v1::Link link;
  link.set_generation(uplink.generation);
  link.set_width(uplink.width);
  return kUplinkEfficiency * RawBytesPerSecond(link).value_or(0);
}

void SimHost::HangDriver() {
  driver_hung_ = true;
  for (;;) pause();
}

bool SimHost::RefusesAllocation() {
  if (driver_hung_) HangDriver();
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

absl::StatusOr<Buffer> SimHost::MapFreshPages(uint64_t bytes, Pages pages) {
  ASSIGN_OR_RETURN(Buffer mapped, MapPages(bytes, Pages::kSparse));
  const Span span = *mapped;
  fault_seconds_[span.host] =
      static_cast<double>(bytes) / (pages == Pages::kHuge ? kHugeFaultRate : kFaultRate);
  return Buffer(span, [this, span, kept = std::make_shared<Buffer>(std::move(mapped))] {
    fault_seconds_.erase(span.host);
  });
}

double SimHost::TakeFaultSeconds(const void* address) {
  const auto taken = fault_seconds_.extract(address);
  return taken ? taken.mapped() : 0;
}

absl::StatusOr<Buffer> SimHost::MapBoundPages(uint64_t bytes) {
  return node_ ? AllocateOnNode(*node_, bytes) : MapPages(bytes, Pages::kSparse);
}

std::optional<uint32_t> SimHost::NodeAt(const void* address) const {
  const auto found = bound_.find(address);
  return found == bound_.end() ? std::nullopt : std::optional(found->second);
}

void SimHost::SetTraffic(uint32_t gpu, std::optional<uint32_t> node, SimEngine direction,
                         bool flowing) {
  traffic_ += flowing ? 1 : -1;
  UseOf(gpu, direction).flowing = flowing;
  for (const auto& [other, scheduler] : schedulers_) {
    const bool crosses_to_it = node == config_.NodeOf(other) && node != config_.NodeOf(gpu);
    if (!config_.ShareSwitch(gpu, other) && !crosses_to_it) continue;
    scheduler->RunUntil(now_);
    scheduler->SetTraffic(direction, flowing);
  }
}

void SimHost::RunBatch(uint32_t threads, uint64_t items, CpuCost cost, Body body) {
  if (BeginAccess()) body(0, items);
  const auto used =
      static_cast<double>(std::clamp<uint64_t>(items, 1, std::min(threads, this->threads())));
  const double byte_rate = std::min(kThreadByteRate * used, kHostByteRate) *
                           (config_.busy_memory ? kBusyMemoryShare : 1);
  const double seconds =
      std::max(cost.bytes / byte_rate, cost.operations / (kThreadOperationRate * used));
  Spend((seconds + (used > 1 ? kForkSeconds : kHostCallSeconds)) * Noise());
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
