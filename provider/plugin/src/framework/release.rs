//! What a release decides: the version, and where the project lives.

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `github.com/OWNER/NAME`. Only the release workflow sets it.
fn repository() -> Option<&'static str> {
    option_env!("PULUMI_SSH_REPOSITORY").filter(|repository| !repository.is_empty())
}

pub fn repository_url() -> Option<String> {
    repository().map(|repository| format!("https://{repository}"))
}

pub fn plugin_download_url() -> Option<String> {
    repository().map(|repository| format!("github://api.{repository}"))
}

/// A PNG, because Pulumi's .NET generator downloads it as the package's icon.
pub fn logo_url() -> Option<String> {
    let path = repository()?.strip_prefix("github.com/")?;
    Some(format!("https://raw.githubusercontent.com/{path}/v{VERSION}/docs/logo.png"))
}

pub fn go_module() -> String {
    format!("{}/sdk/go", repository().unwrap_or("pulumi-ssh"))
}
