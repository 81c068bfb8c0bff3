// Event streams with threads in place of gRPC, whose own locks TSan cannot see.

#include "server/daemon/rpc/event_stream.h"

#include <future>

#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

// A fake of gRPC's reactor, and of the client behind it.
class Wire {
 public:
  virtual ~Wire() = default;
  virtual void OnWriteDone(bool ok) = 0;
  virtual void OnCancel() = 0;
  virtual void OnDone() = 0;

  // Takes events until the call ends, leaving after `most`. The stream is gone afterwards.
  std::vector<uint64_t> Receive(size_t most) {
    std::vector<uint64_t> sequences;
    for (const v1::WatchRunResponse* response = Next(); response != nullptr; response = Next()) {
      sequences.push_back(response->event().sequence());
      if (sequences.size() == most) OnCancel();
      OnWriteDone(true);
    }
    OnDone();
    return sequences;
  }

 protected:
  void StartWrite(const v1::WatchRunResponse* response) {
    const std::lock_guard guard(mutex_);
    EXPECT_TRUE(!next_.has_value() && !finished_);
    next_ = response;
    finished_ = response == nullptr;
    changed_.notify_one();
  }
  void Finish(const grpc::Status& /*status*/) { StartWrite(nullptr); }

 private:
  const v1::WatchRunResponse* Next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return next_.has_value(); });
    return *std::exchange(next_, std::nullopt);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<const v1::WatchRunResponse*> next_;
  bool finished_ = false;
};

TEST(EventStream, EachClientGetsEveryEventFromItsCursorUntilItLeaves) {
  constexpr uint64_t kEvents = 200;
  const ScratchFolder folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder.path() + "/history.db"));
  EventLog log(*store);
  TaskQueue reads;
  v1::Event event;
  event.set_run_id("run");
  event.mutable_queued();
  ASSERT_OK(store->Create(event, ""));

  std::atomic<int> abandoned = 0;
  const auto watch = [&](uint64_t cursor, size_t most) {
    const auto finish = [](const absl::Status&) { return grpc::Status(); };
    const auto stream =
        std::make_shared<EventStream<v1::WatchRunResponse, Wire>>(log, reads, finish);
    stream->Begin(std::string("run"), cursor, [&] { ++abandoned; });
    return stream->Receive(most);
  };
  const auto most_of = [](size_t client) -> size_t {
    return client < 8 ? 20 * client + 1 : kEvents + 1;
  };
  std::vector<std::future<std::vector<uint64_t>>> clients(16);
  for (size_t i = 0; i < clients.size(); ++i)
    clients[i] = std::async(std::launch::async, watch, i % 2, most_of(i));
  event.mutable_measurement();
  for (uint64_t sequence = 2; sequence < kEvents; ++sequence)
    EXPECT_TRUE(log.Append("run", event).ok());
  v1::Ended ended;
  ended.set_state(v1::RUN_STATE_CANCELLED);
  log.End("run", ended);

  for (size_t i = 0; i < clients.size(); ++i) {
    uint64_t last = i % 2;
    for (const uint64_t sequence : clients[i].get()) EXPECT_EQ(sequence, ++last);
    EXPECT_EQ(last, std::min<uint64_t>(kEvents, i % 2 + most_of(i)));
  }
  EXPECT_EQ(abandoned, 8);
}

}  // namespace
}  // namespace gpuferry
