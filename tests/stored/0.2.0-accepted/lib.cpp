// Version 0.2.0 ran the scenarios against this library, which gave ../0.2.0-bugs.json, and then accepted each failure.
namespace png {
struct Out { int *at; };
template <class T> Out &operator<<(Out &out, T value) { *out.at = value; return out; }
template <class T, class U> Out &operator>>(Out &out, T &value) { value = *out.at; return out; }
template <class T> bool operator==(Out &out, T value) { return *out.at == value; }
}
png::Out out;
int *volatile one, *volatile other;
extern "C" {
void save() { out << 1; }
void restore() { int value; png::operator>><int, long>(out, value); }
int equals() { return out == 1; }
int follow(int *pointer) { return *pointer; }
int either(int which) {
    if (which) return *one;
    *other = 1;
    return 0;
}
}
