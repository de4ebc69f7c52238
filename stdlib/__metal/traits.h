// Type traits. is_empty and void_t are absent on purpose: real code adds its own to this namespace.
#pragma once

#include <__metal/types.h>

namespace metal {

template <class T, T Value>
struct integral_constant {
  static constexpr constant T value = Value;
  using value_type = T;
  using type = integral_constant;
  __METAL_CONSTEXPR operator T() const __generic { return Value; }
  __METAL_CONSTEXPR T operator()() const __generic { return Value; }
};
template <bool Value>
using bool_constant = integral_constant<bool, Value>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool Condition, class T = void>
struct enable_if {};
template <class T>
struct enable_if<true, T> {
  using type = T;
};
template <bool Condition, class T = void>
using enable_if_t = typename enable_if<Condition, T>::type;

template <bool Condition, class Then, class Else>
struct conditional {
  using type = Then;
};
template <class Then, class Else>
struct conditional<false, Then, Else> {
  using type = Else;
};
template <bool Condition, class Then, class Else>
using conditional_t = typename conditional<Condition, Then, Else>::type;

// __id<T> is T, in a place that takes no part in deduction.
template <class T>
struct __identity {
  using type = T;
};
template <class T>
using __id = typename __identity<T>::type;

#define __METAL_TRANSFORM(name, builtin) \
  template <class T>                     \
  struct name {                          \
    using type = builtin(T);             \
  };                                     \
  template <class T>                     \
  using name##_t = typename name<T>::type;
__METAL_TRANSFORM(remove_const, __remove_const)
__METAL_TRANSFORM(remove_volatile, __remove_volatile)
__METAL_TRANSFORM(remove_cv, __remove_cv)
__METAL_TRANSFORM(remove_reference, __remove_reference_t)
__METAL_TRANSFORM(remove_pointer, __remove_pointer)
__METAL_TRANSFORM(remove_extent, __remove_extent)
__METAL_TRANSFORM(remove_all_extents, __remove_all_extents)
__METAL_TRANSFORM(add_const, const __typeof__)
__METAL_TRANSFORM(add_volatile, volatile __typeof__)
__METAL_TRANSFORM(add_cv, const volatile __typeof__)
__METAL_TRANSFORM(add_pointer, __add_pointer)
__METAL_TRANSFORM(add_lvalue_reference, __add_lvalue_reference)
__METAL_TRANSFORM(add_rvalue_reference, __add_rvalue_reference)
__METAL_TRANSFORM(make_signed, __make_signed)
__METAL_TRANSFORM(make_unsigned, __make_unsigned)
__METAL_TRANSFORM(underlying_type, __underlying_type)
__METAL_TRANSFORM(decay, __decay)
#undef __METAL_TRANSFORM

template <class T>
struct remove_addrspace : __identity<T> {};
template <class T>
struct remove_addrspace<device T> : __identity<T> {};
template <class T>
struct remove_addrspace<threadgroup T> : __identity<T> {};
template <class T>
struct remove_addrspace<__constant T> : __identity<T> {};
template <class T>
struct remove_addrspace<constant T> : __identity<T> {};
template <class T>
using remove_addrspace_t = typename remove_addrspace<T>::type;

// vector.h specialises this, which gives a vector the traits and the limits of its lanes.
template <class T>
struct __vector_traits {
  using lane = T;
  enum { lanes = 0 };
};
template <class T>
using __vector_traits_of = __vector_traits<remove_cv_t<remove_addrspace_t<T>>>;
template <class T>
using __lane_t = typename __vector_traits_of<T>::lane;

#define __METAL_PREDICATE_OF(name, Subject)          \
  template <class T>                                 \
  struct name : bool_constant<__##name(Subject)> {}; \
  template <class T>                                 \
  constexpr constant bool name##_v = __##name(Subject);
#define __METAL_PREDICATE(name) __METAL_PREDICATE_OF(name, T)
__METAL_PREDICATE_OF(is_integral, __lane_t<T>)
__METAL_PREDICATE_OF(is_floating_point, __lane_t<T>)
__METAL_PREDICATE_OF(is_arithmetic, __lane_t<T>)
__METAL_PREDICATE_OF(is_signed, __lane_t<T>)
__METAL_PREDICATE_OF(is_unsigned, __lane_t<T>)
__METAL_PREDICATE(is_void)
__METAL_PREDICATE(is_scalar)
__METAL_PREDICATE(is_fundamental)
__METAL_PREDICATE(is_array)
__METAL_PREDICATE(is_enum)
__METAL_PREDICATE(is_union)
__METAL_PREDICATE(is_class)
__METAL_PREDICATE(is_function)
__METAL_PREDICATE(is_pointer)
__METAL_PREDICATE(is_reference)
__METAL_PREDICATE(is_lvalue_reference)
__METAL_PREDICATE(is_rvalue_reference)
__METAL_PREDICATE(is_const)
__METAL_PREDICATE(is_volatile)
__METAL_PREDICATE(is_trivially_copyable)
__METAL_PREDICATE(is_standard_layout)
#undef __METAL_PREDICATE
#undef __METAL_PREDICATE_OF

#define __METAL_RELATION(name)                    \
  template <class A, class B>                     \
  struct name : bool_constant<__##name(A, B)> {}; \
  template <class A, class B>                     \
  constexpr constant bool name##_v = __##name(A, B);
__METAL_RELATION(is_same)
__METAL_RELATION(is_convertible)
__METAL_RELATION(is_assignable)
__METAL_RELATION(is_base_of)
#undef __METAL_RELATION

template <class T, class... Arguments>
struct is_constructible : bool_constant<__is_constructible(T, Arguments...)> {};
template <class T, class... Arguments>
constexpr constant bool is_constructible_v = __is_constructible(T, Arguments...);

template <class... Traits>
struct conjunction : bool_constant<(Traits::value && ...)> {};
template <class... Traits>
struct disjunction : bool_constant<(Traits::value || ...)> {};
template <class Trait>
struct negation : bool_constant<!Trait::value> {};
template <class... Traits>
constexpr constant bool conjunction_v = conjunction<Traits...>::value;
template <class... Traits>
constexpr constant bool disjunction_v = disjunction<Traits...>::value;
template <class Trait>
constexpr constant bool negation_v = !Trait::value;

// Private names of Apple's library that real code uses.
template <class... Traits>
struct _conjunction : conjunction<Traits...> {};
template <class... Traits>
struct _disjunction : disjunction<Traits...> {};

template <class T>
add_rvalue_reference_t<T> declval();

}  // namespace metal
