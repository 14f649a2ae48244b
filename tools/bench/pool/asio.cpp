// Boost.Asio's thread_pool. Completions are posted to an io_context that knows it has one thread.
#include "workload.h"

#include <boost/asio.hpp>
#include <deque>

namespace asio = boost::asio;

static std::deque<asio::thread_pool> pools;

struct caller {
    uint64_t *completed;
    asio::io_context loop{1};
    unsigned last_pool = 0;

    void submit() {
        asio::post(pools[workload_next_pool(&last_pool)], [this] {
            workload_task();
            asio::post(loop, [this] {
                workload_count(completed);
                submit();
            });
        });
    }
};

static void call(uint64_t *completed) {
    caller self{completed};
    auto keep_running = asio::make_work_guard(self.loop);
    for (unsigned i = 0; i < work.in_flight; i++)
        self.submit();
    self.loop.run();
}

int main(int argc, char **argv) {
    workload_read(argc, argv);
    for (unsigned i = 0; i < work.pools; i++)
        pools.emplace_back(work.workers);
    workload_run(call);
}
