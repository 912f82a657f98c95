// A scalar that a kernel's lambda has captured by reference is mapped, so the kernel names the same copy.
#include <cassert>

template <class Function> struct Holder {
  Function function;
};

template <class Number> void counts(Number &count) {
  auto add = [&](auto step) { count += step; };
  auto twice = [&] { add(1), add(1); };
  Holder<decltype(twice)> holder{twice};
  Number seen = 0;
#pragma omp target map(from: seen)
  {
    holder.function();
    seen = count;
  }
  assert(seen == 2 && count == 2);
}

template <class... Numbers> void packs(Numbers... numbers) {
  int sum = 0;
  auto clear = [&] { ((numbers = 0), ...); };
  auto run = [&](auto... functions) {
#pragma omp target map(sum)
    {
      (functions(), ...);
      sum = (numbers + ... + 1);
    }
  };
  run([] {}, clear);
  assert(sum == 1);
}

static void through_pointer() {
  int count = 0, seen = 0;
  auto add = [&] { count++; };
  auto *pointer = &add;
#pragma omp target map(to: pointer[:1]) map(from: seen)
  {
    (*pointer)();
    seen = count;
  }
  assert(seen == 1 && count == 1);
}

static void inside_lambdas() {
  int count = 0;
  auto shares = [&](auto function) {
    int seen;
#pragma omp target map(from: seen)
    function(), seen = count;
    return seen;
  };
  assert(shares([&] { count++; }) == 1);
  auto copies = [=](auto function) mutable {
#pragma omp target
    function(), count = 9;
    return count;
  };
  assert(copies([&] { count++; }) == 1 && count == 2);
}

static void tasks(bool offload) {
  int count = 0, own = 0, seen = 0;
  auto add = [&, own] { count += own + 1; };
#pragma omp target if(offload) map(from: seen)
  {
#pragma omp taskgroup
#pragma omp task
    {
      count += 10, own++;
#pragma omp task
      count += 100, own++;
    }
    add();
    seen = own;
  }
  assert(count == 111 && seen == 0);
}

// Each choice is a kernel of its own.
static void chosen_kernels(bool has_teams) {
  int count = 0;
  auto add = [&] { count++; };
#pragma omp target
#pragma omp metadirective when(user = {condition(has_teams)}: teams num_teams(1)) otherwise(task)
  count += 100, add();
  assert(count == 101);
}

template <class Object> void nested_tasks(Object object) {
#pragma omp target
#pragma omp task
#pragma omp task
  object.function = 2;
  assert(object.function == 2);
}

static void still_private() {
  int copied = 1, unused = 1, listed = 1, seen = 0;
  auto by_value = [=] { return copied; };
  auto on_host = [&] { return unused; };
  auto by_reference = [&] { return listed; };
#pragma omp target map(from: seen) firstprivate(listed)
  {
    copied = unused = listed = 5;
    seen = by_value() + by_reference() + copied + unused + listed;
  }
  assert(seen == 17 && copied == 1 && on_host() == 1 && listed == 1);
}

int main() {
  int value = 1, seen = 0;
  auto get = [&] { return value; };
#pragma omp target map(from: seen)
  {
    value = 5;
    seen = get();
  }
  assert(seen == 5 && value == 5);

  int size = 100, squares[100];
  auto square = [&](int i) { squares[i] = i * size; };
#pragma omp target teams distribute parallel for nowait
  for (int i = 0; i < size; i++)
    square(i);
#pragma omp taskwait
  assert(squares[99] == 9900);

  double count = 0;
  counts(count);
  packs(3, 4L);
  through_pointer();
  inside_lambdas();
  tasks(true), tasks(false);
  chosen_kernels(true), chosen_kernels(false);
  nested_tasks(Holder<int>{1});
  still_private();
}
