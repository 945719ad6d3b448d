//! What a kubeconfig or an operator says about the connection is obeyed.

use std::time::Duration;

use knockon_core::TypeKey;
use knockon_kube::{Api, ApiError, Call, discovery};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
};

use super::gadgets::shared_stack;
use crate::support::Stack;

/// The administrator's settings.
pub async fn config_of(stack: &Stack) -> Config {
    let kubeconfig = Kubeconfig::read_from(stack.kubeconfig()).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    config.unwrap()
}

#[tokio::test]
async fn a_proxy_is_used_with_its_credentials() {
    let stack = shared_stack().await;
    let mut config = config_of(&stack).await;
    let server = config.cluster_url.authority().unwrap().to_string();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://user:p%40ss@{}", listener.local_addr().unwrap());
    config.proxy_url = Some(url.parse().unwrap());
    let tunnel = async {
        let mut client = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(client.read_line(&mut head).await.unwrap(), 0);
        }
        assert!(head.starts_with(&format!("CONNECT {server} ")), "{head}");
        assert!(head.contains("Basic dXNlcjpwQHNz"), "{head}");
        let mut server = TcpStream::connect(&server).await.unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
    };
    let (api, declarations) = (Api::new(config).unwrap(), TypeKey::declarations());
    let ((), found) = tokio::join!(tunnel, discovery::is_served(&api, &declarations));
    assert!(found.unwrap());
}

#[tokio::test]
async fn a_read_timeout_ends_a_request_that_gets_no_answer() {
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", mute.local_addr().unwrap());
    let mut config = Config::new(url.parse().unwrap());
    config.read_timeout = Some(Duration::from_millis(50));
    let api = Api::new(config).unwrap();
    let request = api.send(Call::collection(&TypeKey::declarations(), ""));
    let answer = tokio::time::timeout(Duration::from_mins(1), request).await;
    assert!(matches!(answer, Ok(Err(ApiError::Silent(_)))), "{answer:?}");
}
