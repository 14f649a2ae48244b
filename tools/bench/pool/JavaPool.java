import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** ThreadPoolExecutor, on the workload of workload.h. Completions are taken in batches. */
public final class JavaPool {
    private static final AtomicLong completed = new AtomicLong();

    private static void call(ExecutorService[] pools, int inFlight, long taskNs) {
        var completions = new LinkedBlockingQueue<Object>();
        Runnable task = () -> {
            if (taskNs > 0) {
                LockSupport.parkNanos(taskNs);
            }
            completions.add(completions);
        };
        var batch = new ArrayList<Object>();
        int next = 0;
        try {
            for (int due = inFlight; ; due = batch.size()) {
                for (int i = 0; i < due; i++) {
                    next = next + 1 < pools.length ? next + 1 : 0;
                    pools[next].execute(task);
                }
                batch.clear();
                batch.add(completions.take());
                completions.drainTo(batch);
                completed.addAndGet(batch.size());
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] arguments) throws IOException {
        int[] work = Arrays.stream(arguments).mapToInt(Integer::parseInt).toArray();
        var pools = new ExecutorService[work[1]];
        Arrays.setAll(pools, i -> Executors.newFixedThreadPool(work[2]));
        for (int i = 0; i < work[0]; i++) {
            new Thread(() -> call(pools, work[3], work[4] * 1000L)).start();
        }
        while (System.in.read() >= 0) {
            System.out.println(completed.get());
        }
        Runtime.getRuntime().halt(0);
    }
}
