#include "preload/accelerator/copy.h"

#include <algorithm>
#include <csignal>

#include "preload/accelerator/driver.h"
#include "preload/accelerator/helpers.h"
#include "preload/accelerator/settings.h"

namespace gpuferry::accelerator {
namespace {

// The driver's limit on a pitch. It also keeps the products below from overflowing.
constexpr size_t kLongestSide = INT32_MAX;
// Narrower rows than the threshold over this cost more to gather than staging gains.
constexpr size_t kMostRowsAtThreshold = 4096;

Copy::End EndOf(const Copy2d& copy, const Copy2d::End& end) {
  char* base = end.type == kHost ? end.host : end.device;
  const bool plain = (end.type == kHost || end.type == kDevice || end.type == kUnified) &&
                     std::max({end.x, end.y, end.pitch, copy.width, copy.height}) <= kLongestSide &&
                     end.x + copy.width <= end.pitch && base != nullptr;
  if (!plain) return {{.width = copy.width}};
  return {{base + end.y * end.pitch + end.x, copy.width, end.pitch}, end.type};
}

size_t SpanOf(const Rows& rows, size_t height) { return (height - 1) * rows.pitch + rows.width; }

// The driver refuses a copy that leaves its allocation, or that crosses a hole in a reservation.
bool IsMapped(const Allocation& memory, char* start, size_t bytes) {
  if (bytes > memory.size - static_cast<size_t>(start - memory.start)) return false;
  for (char* next = start; next < start + bytes;) {
    char* mapping = nullptr;
    size_t size = 0;
    if (Driver::Get().cuMemGetAddressRange_v2(&mapping, &size, next) != kSuccess) return false;
    next = mapping + size;
  }
  return true;
}

}  // namespace

Copy Describe(const Copy2d& copy) {
  return {EndOf(copy, copy.to), EndOf(copy, copy.from), copy.height};
}

std::variant<Transfer, Outcome> Inspect(const Copy& copy) {
  const Driver& driver = Driver::Get();
  Allocation to;
  Allocation from;
  if (copy.to.rows.data == nullptr || copy.from.rows.data == nullptr ||
      !driver.LookUp(copy.to.rows.data, to) || !driver.LookUp(copy.from.rows.data, from))
    return Outcome::kUnusual;
  if (to.managed != 0 || from.managed != 0) return Outcome::kManaged;
  if ((to.type == kDevice) == (from.type == kDevice)) return Outcome::kNotHostAndGpu;

  const bool sending = to.type == kDevice;
  const Copy::End& host = sending ? copy.from : copy.to;
  const Copy::End& device = sending ? copy.to : copy.from;
  const Allocation& host_memory = sending ? from : to;
  const Allocation& device_memory = sending ? to : from;
  if (host_memory.type == kHost) return Outcome::kPinned;
  int current = 0;
  if (driver.cuCtxGetDevice(&current) != kSuccess || current != device_memory.device)
    return Outcome::kOtherContext;
  if (host.declared == kDevice || device.declared == kHost || !host_memory.pageable() ||
      !IsMapped(device_memory, device.rows.data, SpanOf(device.rows, copy.height)) ||
      !IsPageable(host.rows.data + SpanOf(host.rows, copy.height) - 1))
    return Outcome::kUnusual;
  if (!(host.rows.contiguous() && device.rows.contiguous()) &&
      host.rows.width < ProgramSettings().min_bytes() / kMostRowsAtThreshold)
    return Outcome::kNarrowRows;
  // One thread is surely quicker than the driver only at mapping fresh pages.
  if (HasOneThread(current) &&
      (sending || UseOfReceive(host.rows, copy.bytes(), 1) != CopyUse::kReceiveFresh))
    return Outcome::kOneThread;
  return Transfer{host.rows, device.rows, copy.bytes(), sending, ProgramHandlesFaults()};
}

bool IsPageable(const char* address) {
  Allocation memory;
  return Driver::Get().LookUp(address, memory) && memory.pageable();
}

bool ProgramHandlesFaults() {
  return std::ranges::any_of(std::array{SIGBUS, SIGSEGV}, [](int fault) {
    struct sigaction action {};
    return sigaction(fault, nullptr, &action) != 0 || action.sa_handler != SIG_DFL;
  });
}

}  // namespace gpuferry::accelerator
