//! The one error type.

use std::fmt;

/// The result of a call that can be refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. A refused call has written nothing.
///
/// The message names the operator, the argument and the numbers. Match on [`Error::kind`], since
/// the wording may change.
///
/// ```
/// use kernlet::{ErrorKind, TensorRef};
///
/// let error = TensorRef::new(&[0.0f32; 5], &[2, 3]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.to_string(), "TensorRef::new: shape [2, 3] has 6 elements, but the data has 5");
/// ```
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, String)>);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes, strides or lengths do not fit together.
    Shape,
    /// A setting has a value that makes no sense, such as a stride of zero.
    Argument,
    /// A size is beyond the library's limits.
    TooLarge,
    /// This CPU or this build lacks the target.
    Target,
    /// The system refused memory or a thread.
    Resources,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// The kind of mistake.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error: {self}", self.kind())
    }
}

impl std::error::Error for Error {}

/// Returns an error of the kind `$kind`, with a formatted message, unless `$condition` holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Lets shared checks leave it to the public entry point to say who refused.
pub(crate) trait Named {
    /// Puts `name` before the message of an error.
    fn named(self, name: impl fmt::Display) -> Self;
}

impl<T> Named for Result<T> {
    #[inline]
    fn named(self, name: impl fmt::Display) -> Self {
        #[cold]
        #[inline(never)]
        fn prefixed(error: Error, name: impl fmt::Display) -> Error {
            Error::new(error.kind(), format_args!("{name}: {error}"))
        }
        self.map_err(|error| prefixed(error, name))
    }
}
