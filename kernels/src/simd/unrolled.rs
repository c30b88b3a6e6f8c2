//! Loops that are unrolled whatever the compiler's budget says.

/// `unrolled!(I < 8, { … })` repeats the block with the constant `I` from 0 to 7. It also takes 9, 16 and 32.
/// An array stays in registers only if every index into it is a constant.
macro_rules! unrolled {
    ($index:ident < 8, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7)
    };
    ($index:ident < 9, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7 8)
    };
    ($index:ident < 16, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < 32, $body:block) => {
        $crate::simd::unrolled!($index $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    ($index:ident $body:block $($value:literal)*) => {
        $({ const $index: usize = $value; $body })*
    };
}

/// `unrolled_from!(I in first..32, { … })` is [`unrolled`], entered by one jump. `first` is below 32.
macro_rules! unrolled_from {
    ($index:ident in $first:ident..32, $body:block) => {
        $crate::simd::unrolled_from!($index $first $body [] 31 30 29 28 27 26 25 24 23 22 21 20 19 18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0)
    };
    // Each copy follows a labelled block that holds all those before it. The innermost holds the jump.
    ($index:ident $first:ident $body:block [$($arms:tt)*] $value:literal $($rest:literal)*) => {{
        'before: { $crate::simd::unrolled_from!($index $first $body [$($arms)* $value => break 'before,] $($rest)*) }
        const $index: usize = $value;
        $body
    }};
    ($index:ident $first:ident $body:block [$($arms:tt)*]) => {
        match $first % 32 { $($arms)* _ => unreachable!() }
    };
}

pub(crate) use {unrolled, unrolled_from};
