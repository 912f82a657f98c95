// What generated C++ needs to copy objects and reduce over types that only a template knows.
namespace __ferry {

// An array can be copy-constructed only as a member.
template <class _Type> struct __attribute__((__may_alias__)) boxed { _Type __value; };

}
