//! Telling a password prompt from the others that keyboard-interactive can bring.

const PASSWORD: [&str; 12] = [
    "password",
    "passwort",
    "passe",
    "contraseña",
    "senha",
    "wachtwoord",
    "lösenord",
    "hasło",
    "пароль",
    "密码",
    "パスワード",
    "암호",
];
/// Words of a one-time-code or a change-password prompt.
const OTHER: [&str; 22] = [
    "new",
    "old",
    "current",
    "retype",
    "reenter",
    "again",
    "repeat",
    "confirm",
    "change",
    "changing",
    "expired",
    "time",
    "onetime",
    "otp",
    "totp",
    "oath",
    "code",
    "passcode",
    "token",
    "verification",
    "neues",
    "nouveau",
];

pub fn asks_for_the_password(prompt: &str, user: &str) -> bool {
    let (prompt, user) = (prompt.to_lowercase(), user.to_lowercase());
    // A user or host name in the prompt can be any word.
    let telling = prompt.split_whitespace().filter(|word| !word.contains('@'));
    let mut words: Vec<_> = telling.flat_map(|word| word.split(|c: char| !c.is_alphanumeric())).collect();
    if let Some(at) = words.windows(2).position(|pair| pair == ["for", &user] || pair == [&user, "s"]) {
        words.drain(at..at + 2);
    }
    words.iter().any(|word| PASSWORD.contains(word)) && !words.iter().any(|word| OTHER.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_password_prompt_is_answered() {
        for prompt in ["Password: ", "Password for code@new-vm:", "(code@vm) Password:", "code's password:", "密码："]
        {
            assert!(asks_for_the_password(prompt, "code"), "{prompt}");
        }
        for prompt in [
            "Verification code: ",
            "One-time password (OATH) for `code': ",
            "New password: ",
            "(current) UNIX password: ",
            "Password & verification code:",
            "",
        ] {
            assert!(!asks_for_the_password(prompt, "code"), "{prompt}");
        }
    }
}
