//! Every `OBELIA_*` variable, declared once with its documentation.
//!
//! ```
//! let bytes: usize = obelia_settings::messages::UNEXPECTED_BYTES.get()?;
//! # Ok::<(), obelia_settings::SettingError>(())
//! ```

use std::{env, fmt::Display, marker::PhantomData, str::FromStr};

/// Declares the settings of one area. The doc comment is also the text that users read.
macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:ident: $type:ty = $default:literal;)*) => {
        $(
            $(#[doc = $help])+
            pub const $name: $crate::Setting<$type> = $crate::Setting {
                about: $crate::About {
                    variable: concat!("OBELIA_", stringify!($name)),
                    default: $default,
                    help: concat!($($help),+).trim_ascii(),
                },
                value: std::marker::PhantomData,
            };
        )*
        pub(crate) const ALL: &[$crate::About] = &[$($name.about),*];
    };
}

pub mod launch;
pub mod messages;
pub mod network;
pub mod reports;
pub mod startup;

/// Describes every setting, area by area.
pub fn all() -> impl Iterator<Item = &'static About> {
    [launch::ALL, messages::ALL, network::ALL, reports::ALL, startup::ALL].into_iter().flatten()
}

/// What users are told about a setting.
#[derive(Clone, Copy, Debug)]
pub struct About {
    /// The environment variable.
    pub variable: &'static str,
    /// The value that holds when the variable is unset or empty.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

impl About {
    /// The value in force, as text.
    pub fn text(&self) -> String {
        let set = env::var_os(self.variable).filter(|value| !value.is_empty());
        set.map_or_else(|| self.default.to_owned(), |value| value.to_string_lossy().into_owned())
    }
}

/// A setting whose value is a `T`.
pub struct Setting<T> {
    /// Its name, default and documentation.
    pub about: About,
    value: PhantomData<T>,
}

impl<T: FromStr<Err: Display>> Setting<T> {
    /// Reads the environment, so call it at set-up and keep the value.
    pub fn get(&self) -> Result<T, SettingError> {
        let text = self.about.text();
        let parsed = text.trim().parse();
        parsed.map_err(|why: T::Err| SettingError {
            variable: self.about.variable,
            why: why.to_string(),
            text,
        })
    }
}

/// A variable holds something that its setting cannot be.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{variable}={text}: {why}")]
pub struct SettingError {
    variable: &'static str,
    text: String,
    why: String,
}

/// A yes-or-no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "yes" | "true" | "on" => Ok(Self(true)),
            "0" | "no" | "false" | "off" => Ok(Self(false)),
            _ => Err("expected 1, yes, true or on, or 0, no, false or off"),
        }
    }
}
