// Instances whose names use the harder parts of the mangling.
#include <array>
#include <complex>
#include <functional>
#include <memory>
#include <string>
#include <vector>

struct Cell {
    int weight;
    long get(char) const & noexcept { return weight; }
    template <class T> operator T *() volatile { return nullptr; }
    template <class... T> Cell(double, T &&...) {}
};
enum class Mode { fast, exact };
typedef float Lanes __attribute__((vector_size(16)));

template <class... T> void take(T &&...) {}
template <Mode, unsigned long, bool, int, char, long (Cell::*)(char) const &> void constants() {}
template <class T> void (*handler(T (&)[3][4]))(int) { return nullptr; }
template <class T> auto arithmetic(T a, T *b) -> decltype(a > 1 ? -a + b[0] : sizeof(T) << a++) { return 0; }
template <class T> auto members(T a) -> decltype(static_cast<long>(a.weight), new T(1.0), a.get('c'), T{2.0}) { return a; }
template <class... T> auto folded(T... a) -> decltype((a + ...)) { return 0; }
template <class T> std::enable_if_t<std::is_integral<T>::value && !std::is_const<T>::value> constrained(T) {}

int use(Cell cell) {
    static thread_local std::string name = "cell";
    int grid[3][4];
    auto twice = [&](auto n) { return n * 2; };
    take();
    take(1, cell, "text", &Cell::get, &Cell::weight, grid, use, nullptr, Lanes{}, twice, std::array<char, 2>{});
    constants<Mode::exact, 4, true, -3, 'x', &Cell::get>();
    handler(grid), arithmetic(1, grid[0]), members(cell), folded(1, 2L), constrained(1);
    std::vector<std::shared_ptr<Cell>> cells(1, std::make_shared<Cell>(1.0, name, std::complex<double>()));
    return std::function<int(int)>(twice)(*static_cast<int *>(cell));
}
