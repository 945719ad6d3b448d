use x509_parser::prelude::{FromDer, X509Certificate};

use super::*;

#[test]
fn the_syntax_and_the_functions_give_what_go_gives() {
    let cases = include_str!("functions.tsv").lines().skip(1);
    let wrong: Vec<_> = cases
        .filter_map(|case| {
            let (source, expected) = case.split_once('\t').unwrap();
            let rendered = render(source.into()).map(|(value, _)| value);
            (rendered.as_ref().ok() != serde_json::from_str::<Value>(expected).ok().as_ref())
                .then(|| format!("{source}\n  want {expected}\n  got  {rendered:?}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_password_hash_verifies() {
    assert!(bcrypt::verify("pw", value("{{ bcrypt `pw` }}").as_str().unwrap()).unwrap());
}

#[test]
fn a_certificate_is_signed_by_its_authority() {
    let pems = value(
        "{{ $ca := genCA `root` 2 }}{{ $ca.Cert }}\
         {{ (genSignedCertWithKey `leaf` nil (list `a.example`) 1 $ca (genPrivateKey `ecdsa`)).Cert }}",
    );
    let pems = pem::parse_many(pems.as_str().unwrap()).unwrap();
    let [ca, leaf] = [0, 1].map(|i| X509Certificate::from_der(pems[i].contents()).unwrap().1);
    assert!(ca.is_ca() && !leaf.is_ca());
    leaf.verify_signature(Some(ca.public_key())).unwrap();
    assert_eq!(leaf.subject().to_string(), "CN=leaf");
    let validity = leaf.validity();
    assert_eq!(
        validity.not_after.timestamp() - validity.not_before.timestamp(),
        86_400
    );
}
