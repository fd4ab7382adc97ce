//! What generated code calls to turn an error of any accepted type into a [`ToolError`].
//!
//! Method resolution tries a receiver with more references first, so each rank below is implemented
//! one reference deeper than the next. This works only where the type is concrete, hence the macro.

use std::any::type_name;
use std::error::Error;
use std::fmt::Display;

use super::{Classify, Signal, ToolError};

/// Classifies an error, which is only borrowed.
#[doc(hidden)]
#[macro_export]
macro_rules! __tool_error {
    ($error:expr) => {
        match &$error {
            error => {
                #[allow(unused_imports)]
                use $crate::error::dispatch::ranks::*;
                (&&&&&$crate::error::dispatch::Probe(error)).rank().convert(error)
            }
        }
    };
}

#[derive(Debug)]
pub struct Probe<'a, E>(pub &'a E);

macro_rules! ranks {
    ($($rank:ident, $via:ident for $probe:ty where [$($test:tt)*], [$($need:tt)*] => $convert:expr;)*) => {
        pub mod ranks {
            pub use super::{$($via as _),*};
        }
        $(
            #[derive(Debug)]
            pub struct $rank;

            impl $rank {
                pub fn convert<E: $($need)*>(self, error: &E) -> ToolError {
                    $convert(error)
                }
            }

            pub trait $via {
                fn rank(&self) -> $rank {
                    $rank
                }
            }

            impl<E: $($test)*> $via for $probe {}
        )*
    };
}

ranks! {
    Classified, ViaClassify for &&&&Probe<'_, E> where [Classify], [Classify] => E::classify;
    // anyhow and eyre, whose `into()` would break downcasting.
    Report, ViaReport for &&&Probe<'_, E> where [AsRef<dyn Error>], [AsRef<dyn Error>]
        => |report: &E| ToolError::from_error(report.as_ref());
    Plain, ViaError for &&Probe<'_, E> where [Error], [Error + 'static]
        => |error| ToolError::from_error(error).naming_its_type(type_name::<E>());
    Printable, ViaDisplay for &Probe<'_, E> where [Display], [Display]
        => |error| ToolError::new(Signal::Unknown, error).with_unclassified_type(type_name::<E>());
    Unsupported, ViaNothing for Probe<'_, E> where [], [ToolFailure] => E::classify;
}

/// Implemented for nothing: it carries the diagnostic for a type that no rank accepts.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of a tool",
    label = "not an error type",
    note = "use a type that derives `Classify`, any `std::error::Error`, `anyhow::Error`, a boxed error or a `String`"
)]
pub trait ToolFailure {
    fn classify(&self) -> ToolError;
}
