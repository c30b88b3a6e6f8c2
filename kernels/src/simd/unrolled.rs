//! Loops that are unrolled whatever the compiler's budget says.

/// `unrolled!(I < 8, { … })` repeats the block with the constant `I` from 0 to 7, and likewise for 32.
/// An array stays in registers only if every index into it is a constant.
macro_rules! unrolled {
    ($index:ident < 8, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7)
    };
    ($index:ident < 32, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($index:ident $body:block $($value:literal)*) => {
        $({ const $index: usize = $value; $body })*
    };
}

pub(crate) use unrolled;
