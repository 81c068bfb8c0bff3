#include "preload/accelerator/accelerate.h"

#include <algorithm>
#include <optional>

#include "preload/accelerator/settings.h"
#include "preload/accelerator/stream_stager.h"

namespace gpuferry::accelerator {
namespace {

// Driver 580 waits for the stream in any synchronous copy and any receive, and in a send this
// large.
constexpr size_t kSmallHead = size_t{4} << 10;
constexpr size_t kAsyncSendHead = size_t{4} << 20;

// Work that is about to end is worth a wait, if that is much shorter than the driver's copy.
std::chrono::nanoseconds Patience(size_t bytes) {
  constexpr size_t kBytesPerNanosecond = 50;
  constexpr size_t kMostNanoseconds = 2'000'000;
  return std::chrono::nanoseconds(std::min(bytes / kBytesPerNanosecond, kMostNanoseconds));
}

Transfer WithoutRows(Transfer transfer, size_t rows) {
  const size_t bytes = rows * transfer.host.width;
  transfer.host.data = transfer.host.At(bytes);
  transfer.device.data = transfer.device.At(bytes);
  transfer.bytes -= bytes;
  return transfer;
}

// Lack of memory is one more reason to leave a copy to the driver.
template <typename Body>
std::optional<Outcome> WhyNot(const Body& body) {
  try {
    return body();
  } catch (const std::exception&) {
    return Outcome::kFailed;
  }
}

// Unless its source must be read during the call, the driver returns from a batch's receive at
// once.
bool DriverBlocks(const Batch& batch, size_t index, const Transfer& transfer) {
  size_t which = 0;
  while (which + 1 < batch.attribute_count && batch.firsts[which + 1] <= index) ++which;
  return transfer.sending || batch.attributes[which].source_order == kDuringCall;
}

}  // namespace

bool IsSmall(size_t bytes) {
  if (bytes >= ProgramSettings().min_bytes()) return false;
  Count(Outcome::kSmall, bytes);
  return true;
}

Result Accelerate(const Copy& copy, Stream stream, bool asynchronous,
                  const std::function<Result(size_t first, size_t count)>& by_driver) {
  size_t rows_done = 0;
  Result head_result = kSuccess;
  const std::optional<Outcome> why_not = WhyNot([&]() -> std::optional<Outcome> {
    const std::variant<Transfer, Outcome> inspected = Inspect(copy);
    if (const auto* outcome = std::get_if<Outcome>(&inspected)) return *outcome;
    const Transfer& transfer = std::get<Transfer>(inspected);
    StreamStager stager(stream);
    if (const std::optional<Outcome> obstacle = stager.Open()) return obstacle;

    if (!stager.EarlierWorkEnds(Patience(transfer.bytes))) {
      const size_t head = asynchronous && transfer.sending ? kAsyncSendHead : kSmallHead;
      const size_t head_rows = (head + transfer.host.width - 1) / transfer.host.width;
      if (copy.height < 2 * head_rows) return Outcome::kBusyStream;
      // The driver refuses a copy that starts in registered memory and leaves it.
      if (!IsPageable(WithoutRows(transfer, head_rows).host.data)) return Outcome::kUnusual;
      head_result = by_driver(0, head_rows);
      if (head_result != kSuccess) return Outcome::kUnusual;
      rows_done = head_rows;
      if (!stager.EarlierWorkEnds({})) return Outcome::kBusyStream;
    }
    if (!stager.Stage(WithoutRows(transfer, rows_done))) return Outcome::kFailed;
    return std::nullopt;
  });
  if (!why_not) return kSuccess;
  Count(*why_not, copy.bytes());
  return head_result != kSuccess ? head_result : by_driver(rows_done, copy.height - rows_done);
}

Result AccelerateBatch(const Batch& batch, Stream stream,
                       const std::function<Result(size_t* sizes)>& by_driver) {
  if (batch.to == nullptr || batch.from == nullptr || batch.sizes == nullptr ||
      batch.attributes == nullptr || batch.firsts == nullptr || batch.attribute_count == 0 ||
      batch.attribute_count > batch.count)
    return by_driver(batch.sizes);

  std::vector<Transfer> transfers;
  const std::optional<Outcome> why_not = WhyNot([&]() -> std::optional<Outcome> {
    std::vector<size_t> sizes(batch.sizes, batch.sizes + batch.count);
    for (size_t i = 0; i < batch.count; ++i) {
      if (IsSmall(sizes[i])) continue;
      std::variant<Transfer, Outcome> inspected =
          Inspect({{{batch.to[i]}, kUnified}, {{batch.from[i]}, kUnified}, sizes[i]});
      const Transfer* transfer = std::get_if<Transfer>(&inspected);
      if (transfer == nullptr || !DriverBlocks(batch, i, *transfer)) {
        Count(transfer == nullptr ? std::get<Outcome>(inspected) : Outcome::kAsynchronous,
              sizes[i]);
        continue;
      }
      transfers.push_back(*transfer);
      sizes[i] = 1;
    }
    if (transfers.empty()) return Outcome::kSmall;
    StreamStager stager(stream);
    if (const std::optional<Outcome> obstacle = stager.Open()) return obstacle;
    if (!stager.EarlierWorkEnds({})) return Outcome::kBusyStream;

    // The driver goes first, with one byte of each of ours, so that it judges the whole batch.
    if (by_driver(sizes.data()) != kSuccess) return Outcome::kUnusual;
    for (; !transfers.empty(); transfers.pop_back()) {
      if (!stager.Stage(transfers.back())) return Outcome::kFailed;
    }
    return std::nullopt;
  });
  if (!why_not) return kSuccess;
  for (const Transfer& transfer : transfers) Count(*why_not, transfer.bytes);
  // A batch's copies do not depend on each other, so making some again does no harm. Even one
  // that the driver refused has to go again: it makes the copies that come before the bad one.
  return by_driver(batch.sizes);
}

}  // namespace gpuferry::accelerator
