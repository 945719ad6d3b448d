//! NATS's auth callout: a server asks, for each new client, what that client may do.

mod issuer;

use std::{io, path::Path};

use async_nats::Message;
use data_encoding::BASE64URL_NOPAD;
use futures::StreamExt;
use serde_json::{Value, json};

use self::issuer::Issuer;
use crate::{
    connection::Connection,
    error::{Action, Error},
    names::Names,
    options::Options,
    work::Permissions,
};

const SUBJECT: &str = "$SYS.REQ.USER.AUTH";
/// The one user in the server's configuration.
const USER: &str = "login";
/// So that a flood of bad logins is no flood for whoever checks them.
const LOGINS_AT_ONCE: usize = 16;

/// What a client presents.
pub struct Login {
    /// The name that it claims.
    pub user: String,
    /// Its proof.
    pub password: String,
}

/// What a client is let in to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// All of the account STATE.
    State,
    /// All of the account WORK.
    Work,
    /// Its own pulls in the account WORK.
    OwnWork,
}

/// Answers the callouts of one server.
pub struct Callout {
    issuer: Issuer,
    options: Options,
}

impl Callout {
    /// Keeps a signing key in `dir`, with the two files that the server's configuration needs: the
    /// public key in `issuer`, and the `password` of the user `login`.
    pub fn new(options: &Options, dir: &Path) -> io::Result<Self> {
        let (issuer, password_file) = Issuer::open(dir)?;
        let mut options = options.clone();
        options.nats = options.nats.with_login(USER, password_file);
        Ok(Self { issuer, options })
    }

    /// Makes one attempt to connect.
    pub async fn connect(&self) -> Result<Connection, Error> {
        Connection::open_to_stay(&self.options.nats).await
    }

    /// Lets `judge` admit each client, or say why not. It ends only if the NATS client does.
    pub async fn serve(
        &self,
        connection: &Connection,
        judge: impl AsyncFn(&Login) -> Result<Access, String>,
    ) -> Result<(), Error> {
        let client = &connection.client;
        let answer = async |message: Message| {
            let request = Request::parse(&message.payload, self.issuer.public_key());
            let Some((request, reply)) = request.zip(message.reply) else {
                return;
            };
            let verdict = judge(&request.login).await;
            let response = request.response(verdict, &self.options.installation, &self.issuer);
            if let Err(error) = client.publish(reply, response.into()).await {
                tracing::warn!(%error, "cannot answer a login");
            }
        };
        let requests = client.subscribe(SUBJECT).await.to("subscribe to logins")?;
        requests.for_each_concurrent(LOGINS_AT_ONCE, answer).await;
        Ok(())
    }
}

struct Request {
    server: String,
    /// Made by the server for this one login, so that no answer can be used twice.
    user_key: String,
    login: Login,
}

impl Request {
    /// `None` for the request of another server of the cluster, which trusts another key. The
    /// signature is not checked: NATS lets no client publish on this subject.
    fn parse(jwt: &[u8], issuer: &str) -> Option<Self> {
        let claims = claims_of(jwt).filter(|claims| claims["sub"] == issuer)?;
        let text = |pointer| Some(claims.pointer(pointer)?.as_str()?.to_owned());
        Some(Self {
            server: text("/nats/server_id/id")?,
            user_key: text("/nats/user_nkey")?,
            login: Login {
                user: text("/nats/connect_opts/user").unwrap_or_default(),
                password: text("/nats/connect_opts/pass").unwrap_or_default(),
            },
        })
    }

    fn response(&self, verdict: Result<Access, String>, names: &Names, issuer: &Issuer) -> String {
        let mut nats = json!({"type": "authorization_response", "version": 2});
        match verdict {
            Ok(access) => nats["jwt"] = issuer.sign(self.user(access, names)).into(),
            Err(reason) => nats["error"] = reason.into(),
        }
        issuer.sign(json!({"sub": self.user_key, "aud": self.server, "nats": nats}))
    }

    fn user(&self, access: Access, names: &Names) -> Value {
        let mut nats = json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1});
        if access == Access::OwnWork {
            let permissions = Permissions::within(names, &self.login.user);
            nats["pub"] = json!({"allow": permissions.publish});
            nats["sub"] = json!({"allow": permissions.subscribe});
        }
        let account = match access {
            Access::State => "STATE",
            Access::Work | Access::OwnWork => "WORK",
        };
        json!({"sub": self.user_key, "name": self.login.user, "aud": account, "nats": nats})
    }
}

fn claims_of(jwt: &[u8]) -> Option<Value> {
    let claims = jwt.split(|byte| *byte == b'.').nth(1)?;
    serde_json::from_slice(&BASE64URL_NOPAD.decode(claims).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respond(verdict: Result<Access, String>) -> Value {
        let issuer = Issuer::from_seed(&[7; 32]).unwrap();
        let nats =
            json!({"server_id": {"id": "NA"}, "user_nkey": "UA", "connect_opts": {"user": "a_b"}});
        let jwt = issuer.sign(json!({"sub": issuer.public_key(), "nats": nats}));
        assert!(Request::parse(jwt.as_bytes(), "another server's").is_none());
        let request = Request::parse(jwt.as_bytes(), issuer.public_key()).unwrap();
        let response = request.response(verdict, &Names::parse("east").unwrap(), &issuer);
        claims_of(response.as_bytes()).unwrap()["nats"].take()
    }

    #[test]
    fn a_reconciler_is_let_in_to_its_own_work_alone() {
        let response = respond(Ok(Access::OwnWork));
        let user = claims_of(response["jwt"].as_str().unwrap().as_bytes()).unwrap();
        let expected = Permissions::new("east", "a_b").unwrap();
        assert_eq!(user["aud"], "WORK");
        assert_eq!(user["nats"]["pub"]["allow"], json!(expected.publish));
        assert_eq!(user["nats"]["sub"]["allow"], json!(expected.subscribe));
    }

    #[test]
    fn a_refusal_holds_its_reason_and_no_user() {
        let response = respond(Err("no".into()));
        assert_eq!(
            (&response["error"], response.get("jwt")),
            (&json!("no"), None)
        );
    }
}
