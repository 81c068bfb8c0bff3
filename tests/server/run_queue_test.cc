// The queue, the log, the store and the metrics together, from many threads, with a real worker.

#include "server/daemon/runs/run_queue.h"

#include <csignal>
#include <future>

#include "server/daemon/metrics/metrics.h"
#include "server/daemon/runs/run_loop.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class Bell : public Watcher {
 public:
  void Wake() override {
    const std::lock_guard guard(mutex_);
    rung_ = true;
    changed_.notify_one();
  }
  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return std::exchange(rung_, false); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool rung_ = false;
};

std::vector<v1::Event> Watch(EventLog& log, const std::string& id) {
  const auto bell = std::make_shared<Bell>();
  log.Subscribe(id, bell);
  std::vector<v1::Event> events;
  while (events.empty() || !events.back().has_ended()) {
    const EventPage page = Must(log.Read(id, events.size()));
    events.insert(events.end(), page.events.begin(), page.events.end());
    if (page.events.empty()) bell->Wait();
  }
  log.Unsubscribe(id, bell.get());
  return events;
}

TEST(RunQueue, ManyClientsGetWholeRunsThatNeverOverlap) {
  signal(SIGPIPE, SIG_IGN);
  const ScratchFolder folder;
  const std::unique_ptr<Store> store = Must(Store::Open(folder.path() + "/history.db"));
  Metrics metrics(
      *store, [] { return true; }, [] { return std::nullopt; });
  EventLog log(*store);
  RunLoop::Options options{.policy = TestPolicy()};
  options.environment.set_simulation("v100");
  RunLoop loop(options, LaunchProgram({WORKER, "v100"}), SystemClock(), *store, log, metrics);
  RunQueue& queue = loop.queue();
  Bell ready;
  ASSERT_OK(loop.Start([&] { ready.Wake(); }));
  ready.Wait();

  // Clients share request ids in pairs, and some cancel.
  std::vector<std::future<std::vector<v1::Event>>> clients;
  clients.reserve(24);
  for (int client = 0; client < 24; ++client) {
    clients.push_back(std::async(std::launch::async, [&, client] {
      const std::string id =
          Must(queue.Submit(SpecOf("{'check': {}}"), std::to_string(client / 2)));
      if (client % 5 == 0) queue.Cancel(id);
      EXPECT_FALSE(metrics.Page(loop.inventory(), loop.health(), {}).empty());
      return Watch(log, id);
    }));
  }
  for (auto& client : clients) {
    uint64_t sequence = 0;
    for (const v1::Event& event : client.get()) EXPECT_EQ(event.sequence(), ++sequence);
  }

  const v1::ListRunsResponse list = Must(store->List({}));
  EXPECT_EQ(list.runs_size(), 12);
  EXPECT_GE(std::ranges::count(list.runs(), v1::RUN_STATE_SUCCEEDED, &v1::Run::state), 7);
  std::pair<int64_t, int> later_start = {INT64_MAX, 0};
  for (const v1::Run& run : list.runs()) {
    if (!run.has_start_time()) continue;
    EXPECT_LE(std::pair(run.end_time().seconds(), run.end_time().nanos()), later_start);
    later_start = {run.start_time().seconds(), run.start_time().nanos()};
  }
}

}  // namespace
}  // namespace gpuferry
