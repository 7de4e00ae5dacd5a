//! Signs the OIDC tokens of authenticated push requests.

use std::time::Duration;

use base64_simd::URL_SAFE_NO_PAD;
use http::HeaderValue;
use ring::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use serde_json::json;

use crate::{broker::time::Time, protocol::proto::push_config::OidcToken};

/// A test key, not a secret: the tokens are well-formed but authenticate nothing.
const SIGNING_KEY: &[u8] = include_bytes!("token-key.der");
const TOKEN_LIFETIME: Duration = Duration::from_hours(1);

pub struct TokenSigner {
    config: OidcToken,
    /// The latest header and the time at which it was signed.
    cached: Option<(HeaderValue, Time)>,
}

impl TokenSigner {
    pub fn new(config: OidcToken) -> Self {
        Self { config, cached: None }
    }

    /// Returns the `Authorization` header value, which is renewed at half of `TOKEN_LIFETIME`.
    pub fn get_header(&mut self, now: Time) -> Option<HeaderValue> {
        if self.cached.as_ref().is_none_or(|(_, signed_at)| now > *signed_at + TOKEN_LIFETIME / 2) {
            self.cached = Some((self.sign_token(now)?, now));
        }
        self.cached.as_ref().map(|(header, _)| header.clone())
    }

    fn sign_token(&self, now: Time) -> Option<HeaderValue> {
        let OidcToken { service_account_email: email, audience } = &self.config;
        let header = json!({"alg": "RS256", "typ": "JWT"});
        let claims = json!({
            "iss": "pubsub-bench", "sub": email, "email": email, "email_verified": true,
            "aud": audience, "iat": now.as_secs(), "exp": (now + TOKEN_LIFETIME).as_secs(),
        });
        let parts = [header, claims].map(|part| URL_SAFE_NO_PAD.encode_to_string(part.to_string()));
        let input = parts.join(".");
        let key = RsaKeyPair::from_pkcs8(SIGNING_KEY).ok()?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), input.as_bytes(), &mut signature).ok()?;
        format!("Bearer {input}.{}", URL_SAFE_NO_PAD.encode_to_string(signature)).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

    use super::*;

    #[test]
    fn token_has_valid_signature_and_is_renewed_before_expiry() {
        let mut signer = TokenSigner::new(OidcToken::default());
        let header = signer.get_header(Time::ZERO).unwrap();
        let token = header.to_str().unwrap().strip_prefix("Bearer ").unwrap();
        let (input, signature) = token.rsplit_once('.').unwrap();
        let key = RsaKeyPair::from_pkcs8(SIGNING_KEY).unwrap();
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public())
            .verify(input.as_bytes(), &URL_SAFE_NO_PAD.decode_to_vec(signature).unwrap())
            .unwrap();
        assert_eq!(signer.get_header(TOKEN_LIFETIME / 4).unwrap(), header);
        assert_ne!(signer.get_header(TOKEN_LIFETIME * 3 / 4).unwrap(), header);
    }
}
