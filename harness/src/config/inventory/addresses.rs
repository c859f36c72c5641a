//! Checks the names and paths by which the harness reaches a host and its files.

/// Checks an SSH destination. ssh pastes the user and the host into a `ProxyCommand`, where a shell reads them.
pub(super) fn destination(text: &str) -> Result<String, String> {
    let plain = text.chars().all(|c| c.is_alphanumeric() || "@._-:/[]%+".contains(c));
    let like_an_option = text.split(['@', '/']).any(|part| part.starts_with('-'));
    if text.is_empty() || !plain || like_an_option {
        return Err(format!(
            "ssh could take `{text}` for an option or a command; write [user@]host or \
             ssh://[user@]host[:port], and put options in an ssh_config"
        ));
    }
    Ok(text.to_owned())
}

pub(super) fn address(text: &str) -> Result<String, String> {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !plain || !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(format!("`{text}` is not a host name or an IPv4 address"));
    }
    Ok(text.to_owned())
}

/// With or without a zone, as in `fe80::1%eth0`.
pub(super) fn is_ipv6(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, "none"));
    address.parse::<std::net::Ipv6Addr>().is_ok()
        && regex::regex!(r"^[A-Za-z0-9][\w.-]*$").is_match(zone)
}

/// A relative path on a host would depend on where its login shell starts.
pub(super) fn host_path(text: &str) -> Result<String, String> {
    if !text.starts_with('/') && !text.starts_with("~/") {
        return Err(format!("`{text}` is a path on the host, so it must start with `/` or `~/`"));
    }
    if text.chars().any(char::is_control) {
        return Err("a path cannot hold a control character or a line break".into());
    }
    Ok(text.to_owned())
}
