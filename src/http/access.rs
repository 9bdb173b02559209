//! Who may make a request.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method};
use subtle::ConstantTimeEq;

use super::dashboard::ASSETS;
use crate::domain::{Code, Result};

const COOKIE_NAME: &str = "learnd_key=";
const PROXY_HEADERS: [&str; 5] = ["forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"];

/// With no `api` key, the server must listen on loopback alone.
pub struct Keys {
    pub api: Option<String>,
    pub predict: Option<String>,
}

impl Keys {
    pub(super) fn admit(&self, request: &Request) -> Result<()> {
        let (path, headers) = (request.uri().path(), request.headers());
        if matches!(path, "/health" | "/health/ready" | "/v2/health/live" | "/v2/health/ready")
            || ASSETS.iter().any(|asset| asset.0 == path)
        {
            return Ok(());
        }
        let Some(api) = &self.api else { return admit_local(headers) };
        let offered =
            bearer(headers).or_else(|| cookie(headers).filter(|_| is_same_origin(headers))).unwrap_or_default();
        let is = |key: &String| bool::from(key.as_bytes().ct_eq(offered.as_bytes()));
        match (is(api), self.predict.as_ref().is_some_and(is)) {
            (true, _) => Ok(()),
            (false, true) if only_predicts(request.method(), path) => Ok(()),
            (false, true) => Err(Code::Forbidden.because("this key can only predict")),
            (false, false) if offered.is_empty() => {
                Err(Code::Unauthorized.because("send the server's key as `Authorization: Bearer <key>`"))
            }
            (false, false) => Err(Code::Unauthorized.because("the key is wrong")),
        }
    }
}

fn text(headers: &HeaderMap, name: axum::http::HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key.trim())
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    text(headers, COOKIE)?.split(';').find_map(|pair| pair.trim().strip_prefix(COOKIE_NAME))
}

/// The cookie that stands for a request's bearer key. Behind TLS it is never sent without it.
pub(super) fn session_cookie(headers: &HeaderMap) -> String {
    let secure = if text(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https:")) { "; Secure" } else { "" };
    format!("{COOKIE_NAME}{}; Path=/; HttpOnly; SameSite=Strict{secure}", bearer(headers).unwrap_or_default())
}

fn only_predicts(method: &Method, path: &str) -> bool {
    let segments: Vec<&str> = path.split('/').collect();
    match segments[..] {
        ["", "v1", "models", _, "predict"] | ["", "v1", "models", _, "predict", "csv"] => method == Method::POST,
        // Everything in the inference protocol predicts, or describes how to.
        ["", "v2", ..] => true,
        _ => false,
    }
}

/// False if a page from elsewhere made a browser send the request.
fn is_same_origin(headers: &HeaderMap) -> bool {
    text(headers, ORIGIN)
        .is_none_or(|origin| origin.split_once("://").map(|(_, authority)| authority) == text(headers, HOST))
}

/// Without a key, the only proof of a caller is that it runs on this machine, and not in a web page or behind a proxy.
fn admit_local(headers: &HeaderMap) -> Result<()> {
    let refuse = |who: &str| {
        Err(Code::Forbidden.because(format!("this server has no key, so it refuses {who}; start it with --api-key")))
    };
    if !text(headers, HOST).is_none_or(is_loopback) {
        return refuse("a Host other than localhost");
    }
    if !is_same_origin(headers) {
        return refuse("requests from other sites' pages");
    }
    if headers.keys().any(|name| PROXY_HEADERS.contains(&name.as_str())) {
        return refuse("requests that a proxy forwarded");
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let is_plain =
        |name: &str| host.strip_prefix(name).is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()));
    is_plain("127.0.0.1:")
        || is_plain("localhost:")
        || host.parse().is_ok_and(|authority: Authority| {
            let name = authority.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        })
}
