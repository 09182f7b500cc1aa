// Throws from a second thread, through a template and a std::function, and nothing catches it.
#include <functional>
#include <thread>
#include <vector>

template <typename T> __attribute__((noinline)) T past_the_end(const std::vector<T> &cells) { return cells.at(cells.size()); }

int main() {
    std::vector<double> cells(3);
    std::function<void()> task = [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        cells[0] = past_the_end(cells);
    };
    std::thread(task).join();
}
