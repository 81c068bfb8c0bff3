// A discrete-event model of one GPU: streams of operations that compete for engines and a link.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <vector>

namespace gpuferry {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

enum class SimEngine { kNone, kSend, kReceive, kCompute };

// What an operation takes when it has the machine to itself, in seconds. After the latency, the
// other three go on side by side.
struct SimWork {
  SimEngine engine = SimEngine::kNone;
  double latency = 0;
  double local = 0;
  double sending = 0;
  double receiving = 0;
  std::function<void()> on_start;
  std::function<void()> on_end;
};

struct SimOperation {
  SimWork work;
  uint64_t number = 0;
  double issued = 0;
  std::vector<std::shared_ptr<const SimOperation>> after;
  // The one before it in its hardware queue, which must at least have begun.
  std::shared_ptr<const SimOperation> behind;
  bool begun = false;
  double share_left = 1;
  double ended = kNever;
};
using SimHandle = std::shared_ptr<SimOperation>;

struct SimStream {
  size_t hardware_queue = 0;
  std::deque<SimHandle> operations;
};

class SimScheduler {
 public:
  SimScheduler(uint32_t copy_engines, uint32_t hardware_queues, double duplex_share)
      : copy_engines_(copy_engines), duplex_share_(duplex_share), queue_tails_(hardware_queues) {}

  SimStream* default_stream() { return &streams_.front(); }
  SimStream* AddStream();
  void RemoveStream(SimStream* stream);

  SimHandle Submit(SimStream* stream, double now, SimWork work, SimHandle after = nullptr);
  size_t pending() const { return pending_; }
  // The last operation of every stream that has one.
  std::vector<SimHandle> Tails() const;

  // Background traffic keeps a direction busy from now on, or no longer does.
  void SetTraffic(SimEngine direction, bool flowing);

  void RunUntil(double time);
  // False if it can never end, because it waits behind a closed gate.
  bool RunUntilEnded(const SimOperation& operation);

 private:
  bool Step(double limit);
  void BeginWhatCan();
  bool CanBegin(const SimOperation& operation) const;
  double PresentDuration(const SimOperation& operation) const;
  void End(SimStream& stream);

  uint32_t copy_engines_;
  double duplex_share_;
  std::list<SimStream> streams_ = {SimStream()};
  std::vector<SimHandle> queue_tails_;
  size_t next_queue_ = 0;
  std::vector<SimStream*> running_;
  std::array<int, 4> traffic_{};
  double now_ = 0;
  uint64_t submitted_ = 0;
  size_t pending_ = 0;
};

}  // namespace gpuferry
