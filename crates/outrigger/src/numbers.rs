//! Tells the primitive numbers from other types, for the sake of faster ways that only they allow.

macro_rules! is_among {
    ($candidate:ty: $($ty:ty),*) => { [$(typeid::of::<$ty>()),*].contains(&typeid::of::<$candidate>()) };
}

pub fn is_unsigned<T>() -> bool {
    is_among!(T: u8, u16, u32, u64, u128, usize, bool, char)
}

pub fn is_signed<T>() -> bool {
    is_among!(T: i8, i16, i32, i64, i128, isize)
}

pub fn is_integer<T>() -> bool {
    is_unsigned::<T>() || is_signed::<T>()
}

pub fn is_number<T>() -> bool {
    is_integer::<T>() || is_among!(T: f32, f64)
}
