//! The one error type.

use std::fmt;

/// The result of loading or running a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model was refused, or a run failed.
///
/// The message names the node or the input, and the numbers. Match on [`Error::kind`], since the wording may
/// change.
#[derive(Clone)]
pub struct Error(Box<(ErrorKind, String)>);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file cannot be read.
    Io,
    /// The model breaks the rules of ONNX, or a node's operands do not fit together.
    Invalid,
    /// The model needs an operator, a setting or a type that this crate lacks.
    Unsupported,
    /// The caller's inputs are not those that the model declares, or an output is asked for as another type.
    Input,
    /// A size is beyond a limit, or the system refused memory or a thread.
    Limit,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new((kind, message.to_string())))
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Puts the `place` of the error before its message.
    #[cold]
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{place}: {self}"))
    }
}

impl From<kernlet::Error> for Error {
    #[cold]
    fn from(error: kernlet::Error) -> Self {
        let kind = match error.kind() {
            kernlet::ErrorKind::TooLarge | kernlet::ErrorKind::Resources => ErrorKind::Limit,
            kernlet::ErrorKind::Target => ErrorKind::Unsupported,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, error)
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

/// An error of the kind `$kind`, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns such an error unless `$condition` holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};
