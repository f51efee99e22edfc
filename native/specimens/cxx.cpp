// Specimen: faults that only C++ has.
#include <stdexcept>
#include <vector>

namespace specimen {

template <typename Item> struct Table {
    Item *items = nullptr;
    Item first() const { return *items; }
};

void parse() { throw std::invalid_argument("no such field"); }

struct Base {
    Base() { describe(); }
    void describe() { name(); }
    virtual void name() = 0;
};

struct Derived : Base {
    void name() override {}
};

struct Registry {
    bool armed = false;
    ~Registry() {
        if (armed) Table<long>().first();
    }
} registry;

} // namespace specimen

extern "C" {
int null_in_method() { return specimen::Table<int>().first(); }
void throw_uncaught() { specimen::parse(); }
void allocate_too_much() { std::vector<char>().reserve(size_t(1) << 60); }
void call_pure_virtual() { specimen::Derived(); }
void crash_in_static_destructor() { specimen::registry.armed = true; }
}
