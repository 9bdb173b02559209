//! Request bodies: decompressed, limited in size and in silence, and whatever their `Content-Type`.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use axum::body::BodyDataStream;
use axum::extract::{FromRequest, Request};
use axum::http::header::CONTENT_ENCODING;
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::io::AsyncRead;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Sleep;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::domain::{Code, Error, Result, excerpt};
use crate::service::{Pieces, Service, overloaded};

/// How long a sender may stay silent, unless it streams with `partial=true`.
const SILENCE: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read, so that its sender gets to read the refusal.
const LINGER: Duration = Duration::from_secs(10);
/// Large bodies that are held whole at once, across all requests.
static LARGE_BODIES: Semaphore = Semaphore::const_new(8);
const LARGE: usize = 1 << 20;

/// The bytes as they arrive.
struct Arriving {
    /// `None` once it has ended.
    body: Option<BodyDataStream>,
    may_pause: bool,
    silence: Option<Pin<Box<Sleep>>>,
}

impl Stream for Arriving {
    type Item = Result<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let Some(body) = &mut self.body else { return Poll::Ready(None) };
        let failure = match body.poll_next_unpin(context) {
            Poll::Ready(Some(Ok(bytes))) => {
                self.silence = None;
                return Poll::Ready(Some(Ok(bytes)));
            }
            Poll::Ready(Some(Err(cause))) => {
                Some(Code::MalformedRequest.because("the body broke off before its end").caused_by(cause))
            }
            Poll::Ready(None) => None,
            Poll::Pending if self.may_pause => return Poll::Pending,
            Poll::Pending => {
                ready!(
                    self.silence.get_or_insert_with(|| Box::pin(tokio::time::sleep(SILENCE))).as_mut().poll(context)
                );
                Some(Code::RequestTimeout.because(format!("nothing arrived for {} seconds", SILENCE.as_secs())))
            }
        };
        self.body = None;
        Poll::Ready(failure.map(Err))
    }
}

/// Closing a connection with unread bytes resets it, and most clients then never see the reply.
impl Drop for Arriving {
    fn drop(&mut self) {
        if let Some((body, runtime)) =
            self.body.take().and_then(|body| Some((body, tokio::runtime::Handle::try_current().ok()?)))
        {
            runtime.spawn(tokio::time::timeout(LINGER, body.try_for_each(async |_| Ok(()))));
        }
    }
}

/// A body of any length.
pub fn pieces(request: Request, may_pause: bool) -> Result<Pieces> {
    let (parts, body) = request.into_parts();
    let arriving = Arriving { body: Some(body.into_data_stream()), may_pause, silence: None };
    let Some(encoding) = parts.headers.get(CONTENT_ENCODING) else { return Ok(arriving.boxed()) };
    let compressed = StreamReader::new(arriving.map_err(std::io::Error::other));
    match String::from_utf8_lossy(encoding.as_bytes()).to_lowercase().as_str() {
        "identity" | "" => Ok(decoded(compressed)),
        "gzip" | "x-gzip" => {
            let mut decoder = GzipDecoder::new(compressed);
            decoder.multiple_members(true);
            Ok(decoded(decoder))
        }
        "deflate" => Ok(decoded(ZlibDecoder::new(compressed))),
        other => Err(Code::UnsupportedEncoding
            .because(format!("Content-Encoding `{}` is not supported; use gzip", excerpt(other)))),
    }
}

fn decoded(decoder: impl AsyncRead + Send + 'static) -> Pieces {
    let explain = |cause: std::io::Error| {
        cause
            .downcast()
            .unwrap_or_else(|cause| Code::MalformedRequest.because(format!("the body cannot be decompressed: {cause}")))
    };
    ReaderStream::with_capacity(decoder, 64 << 10).map_err(explain).boxed()
}

/// A body that is read whole. While it lives, it may hold one of the places for large bodies.
pub struct Whole(pub Bytes, pub Option<SemaphorePermit<'static>>);

impl Whole {
    pub async fn read(request: Request, limit: usize) -> Result<Self> {
        Self::read_starting_with(request, limit, &[]).await
    }

    /// Stops early, with what it has, once the body is seen to start otherwise.
    pub async fn read_starting_with(request: Request, limit: usize, start: &[u8]) -> Result<Self> {
        let announced = axum::body::HttpBody::size_hint(request.body()).lower() as usize;
        let mut body = pieces(request, false)?;
        let too_large = || {
            let advice = "send large tables as CSV or NDJSON, which have no limit";
            Code::BodyTooLarge.because(format!("the body is larger than {limit} bytes (--max-body-bytes); {advice}"))
        };
        if announced > limit {
            return Err(too_large());
        }
        let (mut first, mut all, mut place) = (Bytes::new(), BytesMut::new(), None);
        while let Some(bytes) = body.try_next().await? {
            let size = first.len() + all.len() + bytes.len();
            if size > limit {
                return Err(too_large());
            }
            if size > LARGE && place.is_none() {
                let waited = tokio::time::timeout(Duration::from_secs(5), LARGE_BODIES.acquire()).await;
                place = Some(waited.map_err(|_| overloaded())?.map_err(Error::internal)?);
            }
            // Most bodies come in one piece, which needs no copy.
            if size == bytes.len() {
                first = bytes;
            } else {
                all.reserve(announced.max(size) - all.len());
                all.extend([std::mem::take(&mut first), bytes]);
            }
            if first.iter().chain(&all[..]).zip(start).any(|(own, expected)| own != expected) {
                break;
            }
        }
        Ok(Self(if all.is_empty() { first } else { all.freeze() }, place))
    }
}

impl FromRequest<Service> for Whole {
    type Rejection = Error;

    async fn from_request(request: Request, service: &Service) -> Result<Self> {
        Self::read(request, service.config.limits.max_body_bytes).await
    }
}
